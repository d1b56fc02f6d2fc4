import { SqlClient } from "@effect/sql/SqlClient"
import { Countersign, defineTool, ToolActionPolicyGate } from "countersign"
import { Effect, Schema } from "effect"

const refund = defineTool({
  name: "refund",
  description: "",
  input: Schema.Struct({ invoice: Schema.String, amount: Schema.Int }),
  action: { name: "invoice.refund", targetType: "invoice", commandTargetField: "invoice", deadline: "2 seconds" },
  handler: ({ amount }) =>
    Effect.flatMap(SqlClient, (sql) => sql`insert into refunds (amount) values (${amount})`).pipe(
      Effect.map(() => process.kill(process.pid, "SIGKILL"))
    )
})

await Effect.flatMap(ToolActionPolicyGate, (gate) =>
  gate.call({ callerType: "agent", agentId: "a1" }, refund, { invoice: "i1", amount: 10 }, { idempotencyKey: "k" })
).pipe(
  Effect.provide(Countersign.layer({ ...JSON.parse(process.argv[2]), config: { tools: [refund] } })),
  Effect.runPromise
)
