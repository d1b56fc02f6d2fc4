import { type ActionDeclaration, defineTool, type Tool, ToolActionPolicyGate } from "@countersign/actions"
import type { CallError, Control, ToolResult } from "@countersign/actions"
import { type Approval, ApprovalService } from "@countersign/approvals"
import { type EntryQuery, LedgerStore } from "@countersign/ledger"
import type { Entry, RequestContext } from "@countersign/model"
import { Database } from "@countersign/sql"
import { SqlClient } from "@effect/sql/SqlClient"
import { Effect, Schema } from "effect"
import { user } from "./Harness.js"

// A few short words for tests of tools, approvals and commands.

export const call = (
  context: RequestContext,
  tool: Tool | string,
  input: unknown,
  control?: Control
): Effect.Effect<ToolResult<unknown>, CallError, ToolActionPolicyGate> =>
  Effect.flatMap(ToolActionPolicyGate, (gate) => gate.call(context, tool, input, control))

/** Makes a call that has to be held, and returns the id of its request. */
export const hold = (...args: Parameters<typeof call>): Effect.Effect<string, unknown, ToolActionPolicyGate> =>
  call(...args).pipe(
    Effect.flatMap(() => Effect.dieMessage("The call ran, and should have been held.")),
    Effect.catchTag("ApprovalRequired", ({ approvalId }) => Effect.succeed(approvalId))
  )

export const approve = (approvalId: string, by = user()): Effect.Effect<Approval, CallError, ApprovalService> =>
  Effect.flatMap(ApprovalService, (approvals) => approvals.approve(by, { approvalId, confirmed: true }))

export const deny = (
  approvalId: string,
  comment?: string,
  by = user()
): Effect.Effect<Approval, CallError, ApprovalService> =>
  Effect.flatMap(ApprovalService, (approvals) => approvals.deny(by, { approvalId, comment, confirmed: true }))

/** Oldest first. */
export const entries = (query: EntryQuery = {}): Effect.Effect<ReadonlyArray<Entry>, CallError, LedgerStore> =>
  Effect.flatMap(LedgerStore, (ledger) =>
    Effect.map(ledger.list({ order: "asc", limit: 200, ...query }), ({ data }) => data)
  )

export const query = <Row>(
  text: string,
  values?: ReadonlyArray<unknown>
): Effect.Effect<ReadonlyArray<Row>, CallError, Database> =>
  Effect.flatMap(Database, (database) => database.query<Row>(text, values))

export const createRefunds: Effect.Effect<unknown, CallError, Database> = query(
  "create table refunds (id serial primary key, invoice text, amount integer)"
)

/** The amounts that were really paid out. */
export const refunded: Effect.Effect<ReadonlyArray<number>, CallError, Database> = Effect.map(
  query<{ amount: number }>("select amount from refunds order by id"),
  (rows) => rows.map(({ amount }) => amount)
)

export interface Refund {
  readonly invoice: string
  readonly amount: number
}

export const payOut = ({ invoice, amount }: Refund): Effect.Effect<unknown, unknown, SqlClient> =>
  Effect.flatMap(SqlClient, (sql) => sql`insert into refunds (invoice, amount) values (${invoice}, ${amount})`)

/** A tool that adds a row to `refunds`, and then does `after`. */
export const refundTool = (
  action: Partial<Omit<ActionDeclaration, "commandTargetField">> = {},
  { name = "refund", after = Effect.void as Effect.Effect<unknown, unknown, SqlClient> } = {}
): Tool<Refund, { paid: number }, SqlClient> =>
  defineTool({
    name,
    description: "Refunds an invoice.",
    input: Schema.Struct({ invoice: Schema.String, amount: Schema.Int }),
    action: { name: `invoice.${name}`, targetType: "invoice", commandTargetField: "invoice", ...action },
    handler: (input) => payOut(input).pipe(Effect.zipRight(after), Effect.as({ paid: input.amount }))
  })
