import { randomUUID } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"
import { type Approval, ApprovalService } from "countersign"
import { Effect, Fiber } from "effect"
import { type Case, expectCount, keepBusy, type Timing } from "./Case.js"
import { countSucceeded } from "./ComparedCases.js"
import { agent } from "./Contender.js"
import type { Ours } from "./Ours.js"
import { sentDuring } from "./Statements.js"

const waiters = 1000
const decisions = 20
const organizationId = "waiting"

type Waiter = Fiber.RuntimeFiber<Approval, unknown>

/** What 1,000 callers cost who each wait for a request of their own, and how soon one hears of its decision. */
export const waitCases = (ours: Ours, seconds: number): ReadonlyArray<Case> => {
  const pending: Array<string> = []

  const prepare = async (): Promise<void> => {
    const { request } = await ours.run(ApprovalService)
    const ask = () => request(agent(organizationId), { tool: "approval", input: { id: randomUUID() } })
    const asked = Effect.all(Array.from({ length: waiters - pending.length }, ask), { concurrency: 16 })
    pending.push(...(await ours.run(asked)).map(({ id }) => id))
  }

  const whileWaiting = async <A>(work: (fibers: ReadonlyArray<Waiter>) => Promise<A>): Promise<A> => {
    const { wait } = await ours.run(ApprovalService)
    const fibers = await ours.run(
      Effect.forEach(pending, (id) => Effect.forkDaemon(wait(id, { organizationId, timeout: "1 hour" })))
    )
    // This returns once the requests of all who came before it have been read.
    await ours.run(wait(pending[0] as string, { organizationId, timeout: 1 }))
    const result = await work(fibers)
    expectCount("waiters", fibers.filter((fiber) => fiber.unsafePoll() === null).length, pending.length)
    await ours.run(Fiber.interruptAll(fibers))
    return result
  }

  const statementRate = async (): Promise<number> => {
    const started = performance.now()
    const sent = await sentDuring(ours.Client, () => sleep(3000))
    return (sent.length * 1000) / (performance.now() - started)
  }

  const gatedCalls = async (): Promise<Timing> => {
    const own = randomUUID()
    const timing = await keepBusy(1, seconds, () => ours.writes.gate(own, randomUUID()))
    expectCount("calls", await countSucceeded(ours, own, "gate"), timing.latencies.length)
    return timing
  }

  const longestWake = async (fibers: ReadonlyArray<Waiter>): Promise<Timing> => {
    const { approve } = await ours.run(ApprovalService)
    const latencies: Array<number> = []
    for (const [at, fiber] of fibers.slice(0, decisions).entries()) {
      // The pauses differ, so that the decisions fall all over the polling interval.
      await sleep(100 + 10 * at)
      const vote = { approvalId: pending.shift() as string, confirmed: true }
      const started = performance.now()
      await ours.run(approve({ userId: "approver", organizationId }, vote))
      const { status } = await ours.run(Fiber.join(fiber))
      latencies.push(performance.now() - started)
      expectCount("approvals", Number(status === "approved"), 1)
    }
    return { figure: Math.max(...latencies), latencies }
  }

  const [name, once] = ["waiters", { callers: waiters, rounds: 1, prepare }]
  return [
    { name, ...once, unit: "statements a second", ours: () => whileWaiting(statementRate) },
    { name, callers: 1, prepare, settles: true, ours: () => whileWaiting(gatedCalls), baseline: gatedCalls },
    { name, ...once, unit: `ms to wake, the longest of ${decisions}`, ours: () => whileWaiting(longestWake) }
  ]
}
