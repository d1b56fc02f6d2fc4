import { defineConfig, defineTool, openLedger } from "countersign/promises"
import { z } from "zod"

const refund = defineTool({
  name: "refund",
  description: "Refunds a payment.",
  input: z.object({ paymentId: z.string(), euros: z.number().positive() }),
  action: { name: "payment.refund", targetType: "payment", commandTargetField: "paymentId" },
  handler: async ({ euros }) => ({ refunded: euros })
})

const daily = { sum: "input.euros", per: "principal.id", within: "24h", max: 500 }
const config = defineConfig({
  tools: [refund],
  rules: { rules: [{ name: "daily-total", action: "payment.refund", limit: daily, then: "hold" }] }
})

const ledger = await openLedger({ config })
const agent = { callerType: "agent", agentId: "support" } as const

await ledger.call(agent, refund, { paymentId: "pay_1", euros: 450 })
for (const euros of [50, 50.01]) {
  const { would, rules } = await ledger.dryRun(agent, refund, { paymentId: "pay_2", euros })
  console.log(euros, would, rules)
}
await ledger.close()
