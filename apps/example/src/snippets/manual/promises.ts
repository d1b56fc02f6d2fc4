import { defineConfig, defineTool, openLedger } from "countersign/promises"
import { z } from "zod"

const sendReceipt = defineTool({
  name: "send_receipt",
  description: "Emails the receipt for an order.",
  input: z.strictObject({ orderId: z.string() }),
  action: { name: "receipt.send", targetType: "order", commandTargetField: "orderId" },
  handler: async ({ orderId }) => `Sent the receipt for ${orderId}`
})

const ledger = await openLedger({ config: defineConfig({ tools: [sendReceipt] }) })
const agent = { callerType: "agent", agentId: "support" } as const

const { value } = await ledger.call(agent, sendReceipt, { orderId: "ord_1" }, { idempotencyKey: "ticket-1" })
console.log(value)

for await (const entry of ledger.tail({ filter: { targetType: "order" } })) {
  console.log(entry.actionName, entry.status, entry.principalId)
}

await ledger.close()
