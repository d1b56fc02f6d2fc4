import { randomUUID } from "node:crypto"
import { SqlClient } from "@effect/sql"
import {
  ApprovalService,
  type CountersignServices,
  defineConfig,
  defineTool,
  executeAdmittedCreatedTargetCommand,
  LedgerStore,
  Projections,
  ToolActionPolicyGate
} from "countersign"
import { Effect, Logger, LogLevel, Schema, Stream } from "effect"
import { type Case, expectCount, rateOf } from "./Case.js"

export type Run = <A>(effect: Effect.Effect<A, unknown, CountersignServices>) => Promise<A>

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
  description: "Creates nothing, so that only the executor is measured.",
  input,
  action: { name: "created", targetType: "thing", createdTarget: {} },
  handler: ({ id }, { admitted }) =>
    executeAdmittedCreatedTargetCommand(
      { admitted },
      {
        create: () => Effect.succeed({ value: id, targetId: id }),
        replay: ({ reference }) => Effect.succeed(reference.id)
      }
    )
})

export const config = defineConfig({ tools: [plain("gate", "never"), plain("approval", "required"), created] })

const agent = (organizationId: string) => ({ callerType: "agent", agentId: "bench", organizationId }) as const

const entry = (organizationId: string, id: string) =>
  ({
    organizationId,
    actionName: "append",
    principalType: "agent",
    principalId: "bench",
    targetType: "thing",
    targetId: id
  }) as const

type Operation = (organizationId: string, id: string) => Effect.Effect<unknown, unknown, CountersignServices>

const call = (tool: string) => (organizationId: string, id: string) =>
  Effect.flatMap(ToolActionPolicyGate, (gate) => gate.call(agent(organizationId), tool, { id }, { idempotencyKey: id }))

const approval: Operation = (organizationId, id) =>
  Effect.catchTag(call("approval")(organizationId, id), "ApprovalRequired", ({ approvalId }) =>
    Effect.flatMap(ApprovalService, (approvals) =>
      approvals.approve({ userId: "approver", organizationId }, { approvalId, confirmed: true })
    ).pipe(Effect.zipRight(call("approval")(organizationId, id)))
  )

const operations: Readonly<Record<string, Operation>> = {
  append: (organizationId, id) => Effect.flatMap(LedgerStore, (ledger) => ledger.append(entry(organizationId, id))),
  created: call("created"),
  gate: call("gate"),
  approval
}

const succeeded = (organizationId: string, actionName: string) =>
  Effect.flatMap(LedgerStore, (ledger) =>
    Stream.runCount(ledger.tail({ filter: { organizationId, actionName, status: "succeeded" } }))
  )

const ids = (count: number): ReadonlyArray<string> => Array.from({ length: count }, () => randomUUID())

/** Adds approved commands, damages one row for the rebuild to find, and counts the entries that it has to fold. */
const prepareRebuild = Effect.fnUntraced(function* (size: number) {
  const sql = yield* SqlClient.SqlClient
  const organizationId = randomUUID()
  yield* Effect.forEach(ids(size), (id) => approval(organizationId, id), { concurrency: 16 })
  yield* sql`update countersign.approvals set comment = 'damaged' where id = (select max(id) from countersign.approvals)`
  yield* sql`analyze`
  const [row] = yield* sql<{ count: number }>`select count(stream)::int as count from countersign.entries`
  return row?.count ?? 0
})

// Its progress lines would land in the middle of the results.
const repaired = Effect.flatMap(Projections, ({ rebuild }) => Stream.runCount(rebuild)).pipe(
  Logger.withMinimumLogLevel(LogLevel.Warning)
)

/** `size` is the number of calls in a round. Reading is far cheaper, so the tail gets 40 entries for each. */
export const ledgerCases = (run: Run, size: number): ReadonlyArray<Case> => [
  ...Object.entries(operations).flatMap(([name, operation]) =>
    [1, 16].map((callers) => ({
      name,
      callers,
      round: async () => {
        const organizationId = randomUUID()
        const work = Effect.forEach(ids(size), (id) => operation(organizationId, id), { concurrency: callers })
        const rate = await rateOf(size, () => run(work))
        expectCount(`${name} entries`, await run(succeeded(organizationId, name)), size)
        return rate
      }
    }))
  ),
  {
    name: "tail",
    callers: 1,
    round: async () => {
      const organizationId = randomUUID()
      await run(
        Effect.flatMap(LedgerStore, (ledger) =>
          ledger.appendMany(ids(40 * size).map((id) => entry(organizationId, id)))
        )
      )
      return rateOf(40 * size, async () =>
        expectCount("entries", await run(succeeded(organizationId, "append")), 40 * size)
      )
    }
  },
  {
    name: "rebuild",
    callers: 1,
    round: async () =>
      rateOf(await run(prepareRebuild(size)), async () => expectCount("repairs", await run(repaired), 1))
  }
]
