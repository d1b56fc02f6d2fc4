import { randomUUID } from "node:crypto"
import {
  ApprovalService,
  type CountersignServices,
  defineConfig,
  defineTool,
  executeAdmittedCreatedTargetCommand,
  LedgerStore,
  ToolActionPolicyGate
} from "countersign"
import { Effect, Schema, Stream } from "effect"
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

const operations: Readonly<Record<string, Operation>> = {
  append: (organizationId, id) => Effect.flatMap(LedgerStore, (ledger) => ledger.append(entry(organizationId, id))),
  created: call("created"),
  gate: call("gate"),
  approval: (organizationId, id) =>
    Effect.catchTag(call("approval")(organizationId, id), "ApprovalRequired", ({ approvalId }) =>
      Effect.flatMap(ApprovalService, (approvals) =>
        approvals.approve({ userId: "approver", organizationId }, { approvalId, confirmed: true })
      ).pipe(Effect.zipRight(call("approval")(organizationId, id)))
    )
}

const succeeded = (organizationId: string, actionName: string) =>
  Effect.flatMap(LedgerStore, (ledger) =>
    Stream.runCount(ledger.tail({ filter: { organizationId, actionName, status: "succeeded" } }))
  )

const ids = (count: number): ReadonlyArray<string> => Array.from({ length: count }, () => randomUUID())

export const ledgerCases = (run: Run): ReadonlyArray<Case> => [
  ...Object.entries(operations).flatMap(([name, operation]) =>
    [1, 16].map((callers) => ({
      name,
      callers,
      round: async () => {
        const organizationId = randomUUID()
        const work = Effect.forEach(ids(500), (id) => operation(organizationId, id), { concurrency: callers })
        const rate = await rateOf(500, () => run(work))
        expectCount(`${name} entries`, await run(succeeded(organizationId, name)), 500)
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
        Effect.flatMap(LedgerStore, (ledger) => ledger.appendMany(ids(20_000).map((id) => entry(organizationId, id))))
      )
      return rateOf(20_000, async () => expectCount("entries", await run(succeeded(organizationId, "append")), 20_000))
    }
  }
]
