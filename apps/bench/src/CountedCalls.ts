import { expectCount, keepBusy, type Timing } from "./Case.js"
import { countSucceeded } from "./ComparedCases.js"
import type { Ours } from "./Ours.js"
import { organizationId } from "./Served.js"

/** Keeps callers busy with the action `gate`, by any door, and checks that each call has its result in `ledger`. */
export const countedCalls = async (
  ledger: Ours,
  callers: number,
  seconds: number,
  call: (id: string) => Promise<unknown>
): Promise<Timing> => {
  const before = await countSucceeded(ledger, organizationId, "gate")
  const timing = await keepBusy(callers, seconds, () => call(crypto.randomUUID()))
  expectCount("calls", await countSucceeded(ledger, organizationId, "gate"), before + timing.latencies.length)
  return timing
}
