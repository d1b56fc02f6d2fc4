import { Countersign, defineConfig, defineTool, ToolActionPolicyGate } from "countersign"
import { Console, Effect, Schema } from "effect"

const sendReceipt = defineTool({
  name: "send_receipt",
  description: "Emails the receipt for an order.",
  input: Schema.Struct({ orderId: Schema.String }),
  action: { name: "receipt.send", targetType: "order", commandTargetField: "orderId", idempotency: "required" },
  handler: ({ orderId }) => Effect.as(Console.log(`Sending the receipt for ${orderId}`), "sent")
})

const send = (orderId: string, idempotencyKey: string) =>
  Effect.flatMap(ToolActionPolicyGate, (gate) =>
    gate.call({ callerType: "agent", agentId: "support" }, sendReceipt, { orderId }, { idempotencyKey })
  ).pipe(
    Effect.match({
      onSuccess: ({ value, replayed }) => console.log({ value, replayed }),
      onFailure: ({ code }) => console.log(code)
    })
  )

const program = Effect.gen(function* () {
  yield* send("ord_1", "ticket-1")
  yield* send("ord_1", "ticket-1") // the same key and command
  yield* send("ord_2", "ticket-1") // the same key, another command
})

await Effect.runPromise(Effect.provide(program, Countersign.layer({ config: defineConfig({ tools: [sendReceipt] }) })))
