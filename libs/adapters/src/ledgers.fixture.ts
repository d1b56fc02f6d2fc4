import { sqlOn, testDatabase, user } from "@countersign/testing"
import { startServer } from "@countersign/testing/server"
import { ApprovalService, LedgerStore } from "countersign"
import { createClient } from "countersign/client"
import { openLedger } from "countersign/promises"
import { Effect } from "effect"
import { onTestFinished } from "vitest"

const rules = {
  actions: [
    { name: "refund", input: { type: "object", properties: { cents: { type: "integer", minimum: 1 } } } },
    { name: "brief" },
    { name: "hasty", deadline: "300ms" }
  ],
  rules: [
    { name: "small", action: "refund", when: "input.cents <= 100", then: "allow" },
    { name: "huge", action: "refund", when: "input.cents > 9999", then: "deny", message: "Too much." },
    { name: "brief", action: "brief", then: "hold", policy: { lifetime: "1s" } }
  ]
} as const

export const [small, large, huge] = [10, 500, 10_000].map((cents) => ({ paymentId: "p1", cents }))

const persistence = { retryFor: 100 }

export const overHttp = async () => {
  const { url, run, tokenFor, stop } = await startServer({ rules })
  const { secret, revoke } = await tokenFor("agent:bot")
  return {
    client: createClient({ url, token: secret, ...persistence }),
    decide: (verb, approvalId, comment?) =>
      run(Effect.flatMap(ApprovalService, (it) => it[verb](user(), { approvalId, confirmed: true, comment }))),
    list: (filter) => run(Effect.flatMap(LedgerStore, (it) => it.list(filter))),
    stop,
    revoke
  }
}

export const inProcess = async () => {
  const { options } = await testDatabase()
  const ledger = await openLedger({ ...options, config: { rules } })
  onTestFinished(ledger.close)
  return {
    client: ledger.client({ callerType: "agent", agentId: "bot" }, persistence),
    decide: (verb, approvalId, comment?) => ledger.approvals[verb](user(), { approvalId, confirmed: true, comment }),
    list: ledger.list,
    stop: () => sqlOn(options.databaseUrl, "alter schema countersign rename to away")
  }
}

/** A ledger, with the options of an adapter over it, and what it has been asked and told. */
export const gate = async (connect = inProcess) => {
  const ledger = await connect()
  const held = []
  return {
    ...ledger,
    held,
    options: { client: ledger.client, onHeld: (call) => held.push(call) },
    /** The state of each command, oldest first. */
    states: async () => {
      const { data } = await ledger.list({ actionName: "refund", status: "requested", order: "asc" })
      const keys = new Set(data.flatMap(({ idempotencyKey }) => idempotencyKey ?? []))
      return Promise.all([...keys].map(async (key) => (await ledger.client.command({ key })).state))
    }
  }
}
