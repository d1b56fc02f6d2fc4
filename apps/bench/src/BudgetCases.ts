import { randomUUID } from "node:crypto"
import { DelegationService, ToolActionPolicyGate } from "countersign"
import { Effect } from "effect"
import { type Case, expectCount, keepBusy, type Round } from "./Case.js"
import { countSucceeded } from "./ComparedCases.js"
import { agent } from "./Contender.js"
import type { Ours } from "./Ours.js"
import { sentDuring } from "./Statements.js"

const callers = 100

const round =
  (ours: Ours, seconds: number, budget?: number): Round =>
  async () => {
    const organizationId = randomUUID()
    const [gate, delegations] = await ours.run(Effect.all([ToolActionPolicyGate, DelegationService]))
    const { id: delegationId } = await ours.run(
      delegations.grant(
        { userId: "grantor", organizationId },
        { to: { type: "agent", id: "bench" }, scopes: [], budget }
      )
    )
    const call = (id = randomUUID()) =>
      ours.run(gate.call({ ...agent(organizationId), delegationId }, "gate", { id }, { idempotencyKey: id }))
    const atOnce = () => Promise.all(Array.from({ length: callers }, () => call()))

    const { figure, latencies } = await keepBusy(1, seconds, atOnce)
    expectCount("calls", await countSucceeded(ours, organizationId, "gate"), latencies.length * callers)
    return { figure: figure * callers, latencies, statements: (await sentDuring(ours.Client, atOnce)).length / callers }
  }

/** Calls that start together under a delegation with a budget. The baseline's has none. A latency is of them all. */
export const budgetCases = (ours: Ours, seconds: number): ReadonlyArray<Case> => [
  { name: "budget", callers, settles: true, ours: round(ours, seconds, 1_000_000), baseline: round(ours, seconds) }
]
