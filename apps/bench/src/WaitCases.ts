import { setTimeout as sleep } from "node:timers/promises"
import { ApprovalService } from "countersign"
import { Effect } from "effect"
import { type Case, expectCount, type Timing } from "./Case.js"
import { countedCalls } from "./CountedCalls.js"
import { organizationId } from "./Served.js"
import type { Door, Waiter } from "./Waiters.js"

const waiters = 1000
const decisions = 20

type Answers = ReadonlyArray<Promise<string>>

/** What 1,000 callers cost who each wait for a request of their own, and how soon one hears of its decision. */
export const waitCases = (name: string, door: Door, seconds: number): ReadonlyArray<Case> => {
  const { ledger, settlingMillis } = door
  const pending: Array<Waiter> = []

  const prepare = async (): Promise<void> => {
    const missing = Array.from({ length: waiters - pending.length }, () => Effect.promise(door.newWaiter))
    pending.push(...(await Effect.runPromise(Effect.all(missing, { concurrency: 16 }))))
    await door.gate(crypto.randomUUID())
  }

  const whileWaiting = async <A>(work: (answers: Answers) => Promise<A>): Promise<A> => {
    const stops = pending.map(() => new AbortController())
    let waiting = pending.length
    const answers = pending.map(({ wait }, at) =>
      wait(at / waiters, (stops[at] as AbortController).signal)
        .catch(String)
        .finally(() => waiting--)
    )
    await sleep(settlingMillis)
    const result = await work(answers)
    expectCount("waiters", waiting, pending.length)
    for (const stop of stops) stop.abort()
    await Promise.all([...answers, sleep(settlingMillis / 4)])
    return result
  }

  const gatedCalls = (): Promise<Timing> => countedCalls(ledger, 1, seconds, door.gate)

  const longestWake = async (answers: Answers): Promise<Timing> => {
    const { approve } = await ledger.run(ApprovalService)
    const latencies: Array<number> = []
    for (const [at, answer] of answers.slice(0, decisions).entries()) {
      // The pauses differ, so that the decisions fall all over the polling interval.
      await sleep(100 + 10 * at)
      const { approvalId } = pending.shift() as Waiter
      const started = performance.now()
      await ledger.run(approve({ userId: "approver", organizationId }, { approvalId, confirmed: true }))
      const status = await answer
      latencies.push(performance.now() - started)
      expectCount("approvals", Number(status === "approved"), 1)
    }
    return { figure: Math.max(...latencies), latencies }
  }

  const warmedUp = async (): Promise<void> => {
    await prepare()
    await countedCalls(ledger, 1, 10 * seconds, door.gate)
  }

  const once = { callers: waiters, rounds: 1, prepare }
  return [
    { name, ...once, unit: "statements a second", ours: () => whileWaiting(door.statementRate) },
    { name, callers: 1, prepare: warmedUp, ours: () => whileWaiting(gatedCalls), baseline: gatedCalls },
    { name, ...once, unit: `ms to wake, the longest of ${decisions}`, ours: () => whileWaiting(longestWake) }
  ]
}
