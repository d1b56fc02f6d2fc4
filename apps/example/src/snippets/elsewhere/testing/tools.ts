import { defineTool } from "countersign/promises"
import { z } from "zod"

export const refund = defineTool({
  name: "refund",
  description: "Refunds a payment.",
  input: z.object({ paymentId: z.string() }),
  action: { name: "payment.refund", targetType: "payment", commandTargetField: "paymentId", approval: "required" },
  handler: async ({ paymentId }) => `Refunded ${paymentId}`
})
