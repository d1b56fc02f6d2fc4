import { defineConfig, defineTool } from "countersign"
import { Effect, Schema } from "effect"

const refund = defineTool({
  name: "refund",
  description: "Refunds a payment.",
  input: Schema.Struct({ paymentId: Schema.String, cents: Schema.Int.pipe(Schema.positive()) }),
  action: { name: "payment.refund", targetType: "payment", commandTargetField: "paymentId", approval: "conditional" },
  handler: ({ cents }) => Effect.succeed({ refunded: cents })
})

export default defineConfig({ tools: [refund], rules: "countersign.yaml" })
