import { CountersignError } from "./CountersignError.js"
import { retrying, sleep } from "./Retry.js"
import type { Transport } from "./Transport.js"

/**
 * Extends a claim whenever half of its time is gone, until `done`. It resolves only when the last deadline passes, to
 * the reason for the function to stop.
 */
export const keepClaim = async (
  transport: Transport,
  commandId: string,
  first: string,
  done: AbortSignal
): Promise<CountersignError> => {
  let deadline = first
  const left = (): number => Math.max(0, Date.parse(deadline) - transport.now())
  for (let before = ""; deadline !== before;) {
    before = deadline
    await sleep(left() / 2, done)
    // Where it cannot be extended, the deadline simply stands.
    const extended = await retrying(() => transport.extend(commandId), left(), done).catch(() => undefined)
    deadline = extended?.deadline ?? deadline
  }
  await sleep(left(), done)
  return new CountersignError("OUTCOME_UNKNOWN", `Command ${commandId} has passed its deadline, ${deadline}.`)
}
