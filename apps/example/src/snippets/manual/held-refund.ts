import { ApprovalRequired, defineConfig, defineTool, type Entry, openLedger } from "countersign/promises"
import { z } from "zod"

const refund = defineTool({
  name: "refund",
  description: "Refunds a payment.",
  input: z.strictObject({ paymentId: z.string(), cents: z.int().positive() }),
  action: { name: "payment.refund", targetType: "payment", commandTargetField: "paymentId", approval: "required" },
  // A real handler would call the payment provider here.
  handler: async ({ cents }) => ({ refunded: cents })
})

const ledger = await openLedger({ config: defineConfig({ tools: [refund] }) })
const agent = { callerType: "agent", agentId: "support" } as const
const call = () => ledger.call(agent, refund, { paymentId: "pay_1", cents: 25_000 }, { idempotencyKey: "ticket-42" })

const entries: Array<Entry> = []
const numberOf = (id: string) => entries.findIndex((entry) => entry.id === id) + 1

/** Prints what has just happened, and the entries that it added. */
const step = async (what: string) => {
  console.log(what)
  for await (const entry of ledger.tail({ filter: { targetType: "payment" } })) {
    if (numberOf(entry.id) > 0) continue
    const cause = entry.causationActionId ? `, caused by ${numberOf(entry.causationActionId)}` : ""
    const by = `${entry.principalType}:${entry.principalId}`
    console.log(`  ${entries.push(entry)}. ${entry.actionName} (${entry.status}) by ${by}${cause}`)
  }
}

try {
  await call()
} catch (error) {
  if (!(error instanceof ApprovalRequired)) throw error
  await step(`The agent calls: ${error.code}`)
  await ledger.approvals.approve({ userId: "maria" }, { approvalId: error.approvalId, confirmed: true })
  await step("A person approves")
}
await step(`The agent repeats the call: refunded ${(await call()).value.refunded}`)
await step(`The agent repeats it once more: replayed is ${(await call()).replayed}`)

await ledger.close()
