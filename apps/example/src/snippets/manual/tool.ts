import { Countersign, defineConfig, defineTool, type RequestContext, ToolActionPolicyGate } from "countersign"
import { Effect, Schema } from "effect"

const getOrder = defineTool({
  name: "get_order",
  description: "Gives the status of an order.",
  scopes: ["orders:read"],
  input: Schema.Struct({ orderId: Schema.String }),
  action: { name: "order.read", kind: "read", targetType: "order", commandTargetField: "orderId" },
  handler: ({ orderId }) => Effect.succeed(`${orderId} has shipped`)
})

const ask = (caller: RequestContext) =>
  Effect.flatMap(ToolActionPolicyGate, (gate) => gate.call(caller, getOrder, { orderId: "ord_1" })).pipe(
    Effect.match({ onSuccess: ({ value }) => console.log(value), onFailure: ({ code }) => console.log(code) })
  )

const program = Effect.gen(function* () {
  yield* ask({ callerType: "agent", agentId: "support", scopes: ["orders:read"] })
  yield* ask({ callerType: "agent", agentId: "marketing", scopes: [] })
})

await Effect.runPromise(Effect.provide(program, Countersign.layer({ config: defineConfig({ tools: [getOrder] }) })))
