import { defineConfig, defineTool, openLedger } from "countersign/promises"
import { z } from "zod"
import { startProvider } from "./provider.js"

const provider = await startProvider()

class ProviderError extends Error {
  constructor(readonly status: number) {
    super(`The provider answered ${status}.`)
  }
}

const refund = defineTool({
  name: "refund",
  description: "Refunds a payment through the provider.",
  input: z.strictObject({ paymentId: z.string().regex(/^\w+$/), cents: z.int().positive() }),
  action: {
    name: "payment.refund",
    targetType: "payment",
    commandTargetField: "paymentId",
    idempotency: "required",
    deadline: "5 seconds"
  },
  handler: async ({ paymentId, cents }, { commandId, signal }) => {
    const response = await fetch(`${provider.url}/payments/${paymentId}/refunds`, {
      method: "POST",
      headers: { "content-type": "application/json", "idempotency-key": commandId },
      body: JSON.stringify({ cents }),
      signal
    })
    if (!response.ok) throw new ProviderError(response.status)
    return (await response.json()) as { refundId: string }
  },
  outcomeOf: (error) => {
    // After a lost connection or a server error, the money may have moved.
    if (!(error instanceof ProviderError) || error.status >= 500) return "unknown"
    return error.status === 429 ? "no_effect" : "failed"
  }
})

const ledger = await openLedger({ config: defineConfig({ tools: [refund] }) })
const agent = { callerType: "agent", agentId: "support" } as const

const call = (paymentId: string) =>
  ledger.call(agent, refund, { paymentId, cents: 2500 }, { idempotencyKey: `refund-${paymentId}` }).then(
    ({ value }) => console.log(`${paymentId}: ${value.refundId}`),
    (error: { code: string; replayed?: boolean }) =>
      console.log(`${paymentId}: ${error.code}${error.replayed ? ", replayed" : ""}`)
  )

await call("busy") // The provider answers 429, which is no_effect,
await call("busy") // so the repeat runs the handler again.

await call("closed") // The provider answers 422, which is failed,
await call("closed") // so the repeat gets the same failure from the ledger.

await call("silent") // The provider never answers, so the outcome is unknown,
await call("silent") // and the repeat does not reach the provider.

// A person looks the refund up at the provider, and records what they find.
for (const claim of (await ledger.outcomes.unresolved()).data) {
  const resolution = await ledger.outcomes.resolve(
    { userId: "maria" },
    { entryId: claim.id, outcome: "happened", reason: "In the provider's statement", confirmed: true }
  )
  console.log(`${claim.targetId}: ${resolution.summary}`)
}

await ledger.close()
provider.close()
