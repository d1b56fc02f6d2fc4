import { randomUUID } from "node:crypto"
import { LedgerStore } from "countersign"
import { Effect } from "effect"
import { serve } from "./server.fixture.js"

export const refund = {
  name: "payment.refund",
  targetType: "payment",
  commandTargetField: "paymentId",
  summary: "Refund of {{ input.paymentId }}",
  input: {
    type: "object",
    required: ["paymentId", "cents"],
    properties: { paymentId: { type: "string" }, cents: { type: "integer", minimum: 1 } },
    additionalProperties: false
  }
}

export const rules = [
  { name: "small", action: "payment.refund", when: "input.cents <= 100", then: "allow" },
  { name: "huge", action: "payment.refund", when: "input.cents > 9999", then: "deny", message: "Too much." },
  { name: "jobs", action: "job.*", then: "allow" }
]

export const [small, large] = [10, 500].map((cents) => ({ paymentId: "p1", cents }))

/** A server that declares `payment.refund` and `job.*`, and a bot with no scope. */
export const serveCommands = async ({ actions = [], more = [], ...config } = {}) => {
  const server = await serve({
    rules: { actions: [refund, { name: "job.*" }, ...actions], rules: [...rules, ...more] },
    ...config
  })
  const caller = async (...who: Parameters<typeof server.as>) => {
    const send = await server.as(...who)
    return Object.assign(send, {
      claim: (body = {}, key: string | null = "k") =>
        send(
          "POST /v1/commands",
          { action: "payment.refund", input: small, attempt: randomUUID(), ...body },
          key === null ? {} : { "idempotency-key": key }
        ),
      report: ({ body }, outcome: string, rest = {}) =>
        send(`POST /v1/commands/${body.commandId}/outcome`, { outcome, ...rest }),
      extend: ({ body }, rest = {}) => send(`POST /v1/commands/${body.commandId}/extend`, rest)
    })
  }
  const maria = await server.staff()
  return {
    ...server,
    caller,
    maria,
    bot: await caller("agent:bot"),
    decide: (verb: string, id: string, comment?: string) =>
      maria(`POST /v1/approvals/${id}/${verb}`, { confirmed: true, comment }),
    entries: async (filter = {}) =>
      (await server.run(Effect.flatMap(LedgerStore, (ledger) => ledger.list({ order: "asc", limit: 200, ...filter }))))
        .data
  }
}
