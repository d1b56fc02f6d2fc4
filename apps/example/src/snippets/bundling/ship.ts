import { defineTool, migrate, openLedger } from "countersign/promises"
import { Schema } from "effect"

const shipOrder = defineTool({
  name: "ship_order",
  description: "Ships an order.",
  input: Schema.standardSchemaV1(Schema.Struct({ orderId: Schema.String })),
  action: { name: "order.ship", targetType: "order", commandTargetField: "orderId", approval: "conditional" },
  handler: async ({ orderId }) => `Shipped ${orderId}`
})

const rules = {
  rules: [{ name: "orders", action: "order.ship", when: "input.orderId.matches('^ord_')", then: "allow" }]
} as const

export const ship = async (orderId: string): Promise<string> => {
  await migrate()
  const ledger = await openLedger({ config: { tools: [shipOrder], rules } })
  try {
    const agent = { callerType: "agent", agentId: "warehouse" } as const
    const { value } = await ledger.call(agent, shipOrder, { orderId }, { idempotencyKey: orderId })
    await ledger.worker.runOnce()
    return value
  } finally {
    await ledger.close()
  }
}
