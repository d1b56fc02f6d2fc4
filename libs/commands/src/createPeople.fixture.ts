import { Countersign, ToolActionPolicyGate } from "countersign"
import { SqlClient } from "@effect/sql/SqlClient"
import { Effect, Schedule } from "effect"
import { personTool } from "./people.fixture.js"

const tool = personTool({ after: Effect.sleep(100) })

const results = await Effect.gen(function* () {
  const sql = yield* SqlClient
  const gate = yield* ToolActionPolicyGate
  yield* sql`insert into ready default values`
  yield* Effect.repeat(sql`select from ready`, { until: (rows) => rows.length === 4, schedule: Schedule.spaced(5) })
  const create = gate.call({ callerType: "agent", agentId: "a1" }, tool, { name: "Ada" }, { idempotencyKey: "k" })
  return yield* Effect.replicateEffect(create, 8, { concurrency: 8 })
}).pipe(
  Effect.timeout("60 seconds"),
  Effect.provide(Countersign.layer({ ...JSON.parse(process.argv[2]), config: { tools: [tool] } })),
  Effect.runPromise
)
console.log(JSON.stringify(results))
