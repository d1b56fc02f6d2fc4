import { parseEnv } from "node:util"
import { SqlClient } from "@effect/sql"
import {
  ApprovalService,
  Countersign,
  type CountersignServices,
  cursorOf,
  defineConfig,
  defineTool,
  executeAdmittedCreatedTargetCommand,
  LedgerStore,
  type RulesData,
  ToolActionPolicyGate
} from "countersign"
import { Effect, ManagedRuntime, Schema } from "effect"
import pg from "pg"
import {
  agent,
  connections,
  type Contender,
  entry,
  history,
  historyRow,
  historySummary,
  pageRows,
  thingsTable
} from "./Contender.js"
import { countersign } from "./Program.js"

export interface Ours extends Required<Contender> {
  readonly databaseUrl: string
  readonly line: (organizationId: string, id: string) => Promise<unknown>
  readonly run: <A>(effect: Effect.Effect<A, unknown, CountersignServices>) => Promise<A>
}

const input = Schema.Struct({ id: Schema.String })

const plain = (name: string, approval: "never" | "required") =>
  defineTool({
    name,
    description: "Does nothing, so that only the gate is measured.",
    input,
    action: { name, targetType: "thing", commandTargetField: "id", approval },
    handler: () => Effect.succeed({ done: true })
  })

const created = defineTool({
  name: "created",
  description: "Inserts one row.",
  input,
  action: { name: "created", targetType: "thing", createdTarget: {} },
  handler: ({ id }, { admitted }) =>
    executeAdmittedCreatedTargetCommand(
      { admitted },
      {
        create: () =>
          Effect.as(
            Effect.flatMap(SqlClient.SqlClient, (sql) => sql`insert into things values (${id})`),
            { value: id, targetId: id }
          ),
        replay: ({ reference }) => Effect.succeed(reference.id)
      }
    )
})

const line = defineTool({
  name: "line",
  description: "Takes a shell line, and does nothing.",
  input: Schema.Struct({ ...input.fields, command: Schema.String, cwd: Schema.String }),
  action: { name: "line", targetType: "thing", commandTargetField: "id" },
  handler: () => Effect.succeed({ done: true })
})

const tools = [plain("gate", "never"), plain("approval", "required"), created, line]

/** Version 7 in shape: it rises with `n`. */
export const risingId = "(lpad(to_hex(n), 12, '0') || '7' || left(md5(n::text), 19))::uuid"

export const openOurs = async (databaseUrl: string, rules?: RulesData): Promise<Ours> => {
  const config = defineConfig({ tools, search: false, ...(rules && { rules }) })
  await Effect.runPromise(Countersign.migrate({ databaseUrl }))
  const pool = new pg.Pool({ connectionString: databaseUrl, max: connections })
  await pool.query(thingsTable)
  const { COUNTERSIGN_SIGNING_KEY: signingKey } = parseEnv((await countersign(databaseUrl, ["keygen"])).stdout)
  const runtime = ManagedRuntime.make(
    Countersign.layer({ databaseUrl, maxConnections: connections, config, signingKey })
  )
  const run = runtime.runPromise
  const [ledger, gate, approvals] = await run(Effect.all([LedgerStore, ToolActionPolicyGate, ApprovalService]))

  const call = (tool: string, organizationId: string, id: string, more?: object) =>
    gate.call(agent(organizationId), tool, { id, ...more }, { idempotencyKey: id })

  let middle: string | undefined
  const page = async (cursor?: string) =>
    (await run(ledger.list({ organizationId: history.organizationId, limit: pageRows, cursor }))).data.map(
      ({ id }) => id
    )

  return {
    databaseUrl,
    run,
    pool,
    Client: pg.Client,
    tables: ["countersign.entries"],
    line: (organizationId, id) =>
      run(call("line", organizationId, id, { command: "git status && ls src | head -20", cwd: "/shop" })),
    writes: {
      append: (organizationId, id) => run(ledger.append(entry(organizationId, id))),
      created: (organizationId, id) => run(call("created", organizationId, id)),
      gate: (organizationId, id) => run(call("gate", organizationId, id)),
      approval: async (organizationId, id) => {
        const refusal = await run(Effect.flip(call("approval", organizationId, id)))
        if (refusal._tag !== "ApprovalRequired") throw refusal
        const { approvalId } = refusal
        await run(approvals.approve({ userId: "approver", organizationId }, { approvalId, confirmed: true }))
        return run(call("approval", organizationId, id))
      }
    },
    reads: {
      timeline: async () =>
        (await run(ledger.timeline({ ...history, limit: pageRows }))).data.map(({ summary }) => summary),
      newest: () => page(),
      middle: () => page(middle)
    },
    fill: async (from, to) => {
      await pool.query(`insert into countersign.entries (id, summary, mutation_detail, ${Object.keys(historyRow).join()})
        select ${risingId}, ${historySummary}, '{"reversalKind": "none"}',
          ${Object.values(historyRow).join()}
        from generate_series(${from}, ${to}) as n`)
      const { rows } = await pool.query(`select ${risingId} as id from (values (${to >> 1})) as middle (n)`)
      middle = cursorOf(await run(ledger.get(rows[0].id, { organizationId: history.organizationId })))
    },
    close: async () => {
      await runtime.dispose()
      await pool.end()
    }
  }
}
