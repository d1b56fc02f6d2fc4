// The two ways to wait for a decision: in the ledger's own process, and through the client and a server.
import { setTimeout as sleep } from "node:timers/promises"
import { ApprovalService } from "countersign"
import { Effect } from "effect"
import { agent } from "./Contender.js"
import type { Ours } from "./Ours.js"
import { remoteGate } from "./RemoteCases.js"
import { organizationId, type Served } from "./Served.js"
import { statementRate } from "./Statements.js"

/** One caller, with a pending request of its own. */
export interface Waiter {
  readonly approvalId: string
  /** Until the decision, whose status it gives. `place` is from 0 to 1, and differs for each of those who wait. */
  readonly wait: (place: number, signal: AbortSignal) => Promise<string>
}

export interface Door {
  readonly ledger: Ours
  readonly newWaiter: () => Promise<Waiter>
  /** How long it takes until all who start or stop waiting together have done so. */
  readonly settlingMillis: number
  /** A call through the process that serves the waiters. */
  readonly gate: (id: string) => Promise<unknown>
  readonly statementRate: () => Promise<number>
}

export const inProcess = (ledger: Ours): Door => ({
  ledger,
  newWaiter: async () => {
    const { request, wait } = await ledger.run(ApprovalService)
    const { id } = await ledger.run(
      request(agent(organizationId), { tool: "approval", input: { id: crypto.randomUUID() } })
    )
    const decided = Effect.map(wait(id, { organizationId, timeout: "1 hour" }), ({ status }) => status)
    return { approvalId: id, wait: (_, signal) => Effect.runPromise(decided, { signal }) }
  },
  settlingMillis: 500,
  gate: (id) => ledger.writes.gate(organizationId, id),
  statementRate: () => statementRate(ledger.Client, 3)
})

/** How long the client's polls are. */
const pollSeconds = 55

export const overHttp = (served: Served): Door => ({
  ledger: served.ledger,
  newWaiter: async () => {
    const { client } = await served.agent()
    const approvalId = (await client.ask("approval", { id: crypto.randomUUID() })).approvalId as string
    return {
      approvalId,
      // Those who came at different times renew at different times, so the first polls end evenly over a poll's length.
      wait: async (place, signal) => {
        const first = place * pollSeconds
        await sleep(1000 * (first % 1))
        const { status } = await client.approval(approvalId, { wait: 1000 * Math.floor(first + 1), signal })
        return status === "pending" ? (await client.approval(approvalId, { wait: true, signal })).status : status
      }
    }
  },
  settlingMillis: 4000,
  gate: remoteGate(served),
  statementRate: () => served.statementRate(20)
})
