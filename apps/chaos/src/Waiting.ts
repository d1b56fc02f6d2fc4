import { setTimeout as sleep } from "node:timers/promises"

const patienceMillis = 120_000

/** Whether it comes to be so in time. A look that fails, as one does in an outage, counts as a no. */
export const within = async (millis: number, isSo: () => unknown): Promise<boolean> => {
  for (const giveUpAt = performance.now() + millis; performance.now() < giveUpAt; await sleep(100)) {
    if (await Promise.resolve(isSo()).catch(() => false)) return true
  }
  return false
}

export const until = async (what: string, isSo: () => unknown): Promise<void> => {
  if (!(await within(patienceMillis, isSo))) throw new Error(`Gave up waiting until ${what}.`)
}

/** Repeats work through an outage. */
export const insist = async <A>(work: () => Promise<A>): Promise<A> => {
  for (const giveUpAt = performance.now() + patienceMillis; ; await sleep(100)) {
    try {
      return await work()
    } catch (error) {
      if (performance.now() > giveUpAt) throw error
    }
  }
}

/** Undefined if it takes longer. The work goes on. */
export const atMost = <A>(millis: number, work: Promise<A>): Promise<A | undefined> =>
  Promise.race([work, sleep(millis, undefined, { ref: false })])
