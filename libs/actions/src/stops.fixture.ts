// Stops its own process in a database handler, and in a transaction of Countersign's own. It prints how each ended.
import { LedgerStore } from "@countersign/ledger"
import { servingLayer } from "@countersign/runtime"
import { Database } from "@countersign/sql"
import { SqlClient } from "@effect/sql/SqlClient"
import { defineTool, ToolActionPolicyGate } from "countersign"
import { Effect, Schema } from "effect"

const { caller, ...options } = JSON.parse(process.argv[2])

const refund = defineTool({
  name: "refund",
  description: "",
  input: Schema.Struct({ invoice: Schema.String, amount: Schema.Int }),
  action: {
    name: "invoice.refund",
    targetType: "invoice",
    commandTargetField: "invoice",
    effect: "database",
    deadline: "2 seconds"
  },
  handler: ({ amount }) =>
    Effect.flatMap(SqlClient, (sql) => sql`insert into refunds (amount) values (${amount})`).pipe(
      Effect.map(() => void (console.log("stopping"), process.kill(process.pid, "SIGSTOP")))
    )
})

await Effect.gen(function* () {
  const [gate, database, ledger] = yield* Effect.all([ToolActionPolicyGate, Database, LedgerStore])
  const calling = gate.call(caller, refund, { invoice: "i", amount: 666 }, { idempotencyKey: "stopped" })
  const entry = { actionName: "a.b", principalType: "user", principalId: "u", targetType: "stopped", targetId: "t" }
  const own = yield* database
    .transaction(
      Effect.zipRight(
        ledger.append(entry),
        Effect.tap(Effect.flip(database.outside(calling)), (error) => console.log(error.detail))
      )
    )
    .pipe(Effect.flip)
  console.log(own.reason)
}).pipe(Effect.provide(servingLayer({ ...options, config: { tools: [refund] } })), Effect.runPromise)
