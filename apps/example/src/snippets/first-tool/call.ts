import { Countersign, type RequestContext, ToolActionPolicyGate } from "countersign"
import { Effect } from "effect"
import config from "./effect.config.js"
import { grantCredit } from "./tools.js"

// Build this from your own authentication, never from the request's body.
const caller: RequestContext = { callerType: "agent", agentId: "support", scopes: ["credits:write"] }

const program = Effect.gen(function* () {
  const gate = yield* ToolActionPolicyGate
  const input = { customerId: "cus_1", cents: 2500 }
  const { value, replayed } = yield* gate.call(caller, grantCredit, input, { idempotencyKey: "ticket-42" })
  return `${replayed ? "Already granted" : "Granted"} ${value.granted} cents`
}).pipe(Effect.catchTag("ApprovalRequired", ({ approvalId }) => Effect.succeed(`Waiting for approval ${approvalId}`)))

console.log(await Effect.runPromise(Effect.provide(program, Countersign.layer({ config }))))
