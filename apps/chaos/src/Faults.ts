import { setTimeout as sleep } from "node:timers/promises"
import { postTo } from "./Api.js"
import type { Dice } from "./Dice.js"
import { anyUp, type Supervised } from "./Processes.js"
import { errand, expectProgress, lend, timesRun } from "./Progress.js"
import { deadlineMillis } from "./Terms.js"
import { atMost, until, within } from "./Waiting.js"
import type { World } from "./World.js"

/** It says whether it was seen to bite. */
type Inflict = (world: World, dice: Dice) => Promise<boolean>

export interface Fault {
  /** Faults in one lane follow each other, and lanes overlap. */
  readonly lane: string
  /** An outage would end a hang, and so hide it. So the two take turns, and the rest fall at any time. */
  readonly act?: "hang" | "outage"
  /** How many of it a deck has. */
  readonly cards: number
  readonly inflict: Inflict
}

/** A trap that nothing has walked into by then has missed. */
const springs = async (trap: Promise<unknown>): Promise<boolean> =>
  (await atMost(
    60_000,
    trap.then(() => true)
  )) ?? false

/** One that is still starting has nothing to lose. */
const killOne = async (processes: ReadonlyArray<Supervised>, dice: Dice): Promise<boolean> => {
  await until("a process is up again", () => processes.some(({ up }) => up()))
  anyUp(processes, dice).kill()
  return true
}

const terminateBackends: Inflict = async ({ cluster }) => {
  const ended = await cluster.column(`select pg_terminate_backend(pid) from (
    select pid from pg_stat_activity where usename = 'countersign_app' order by state = 'idle' limit 5) as busiest`)
  return ended.includes(true)
}

const crash: Inflict = async ({ cluster }, dice) => {
  const recovered = cluster.watchLog("automatic recovery in progress")
  await cluster.restart(dice.below(500))
  return recovered()
}

const atSink =
  (inflict: Inflict): Inflict =>
  async (world, dice) => {
    const bit = await inflict(world, dice)
    if (bit) world.sinkFailedAt = performance.now()
    return bit
  }

const failTable: Inflict = async ({ cluster }) => {
  const refused = cluster.watchLog("permission denied for table exported")
  await cluster.column("revoke insert on travel.exported from countersign_app")
  const bit = await within(60_000, refused)
  await cluster.column("grant insert on travel.exported to countersign_app")
  return bit
}

const fillDisk: Inflict = ({ cluster }, dice) => {
  const refused = cluster.watchLog("No space left on device")
  return cluster.withFullDisk(async () => (await within(15_000, refused)) && sleep(500 + dice.below(1500), true))
}

/** From a few leases to more than the life of an approval. */
const jumpSeconds = [20, 60, 3600, 25 * 3600]

const newestStamp = async ({ cluster }: World): Promise<unknown> =>
  (await cluster.column("select max(occurred_at)::text from countersign.entries"))[0]

const findsEntry = ({ cluster }: World, condition: string, ...values: ReadonlyArray<unknown>): Promise<boolean> =>
  within(10_000, async () => {
    const found = await cluster.column(`select 1 from countersign.entries where ${condition} limit 1`, ...values)
    return found.length > 0
  })

const jumpAhead: Inflict = async (world, dice) => {
  const [before, seconds] = [await newestStamp(world), dice.pick(jumpSeconds)]
  await world.cluster.shiftClock(seconds)
  return findsEntry(world, "occurred_at >= $1::timestamptz + make_interval(secs => $2)", before, seconds)
}

/** Until the clock is back, no claim's deadline passes, so the workload would come to a stand if it stayed behind. */
const writeAndCatchUp = async (world: World, dice: Dice, secondsBehind: number): Promise<boolean> => {
  const behind = secondsBehind > 0 ? "and occurred_at > clock_timestamp()" : ""
  const bit = await findsEntry(world, `occurred_at > $1 ${behind}`, await newestStamp(world))
  await sleep(500 + dice.below(2000))
  await world.cluster.shiftClock(secondsBehind)
  return bit
}

const jumpBack: Inflict = async (world, dice) => {
  const seconds = dice.pick(jumpSeconds)
  await world.cluster.shiftClock(-seconds)
  return writeAndCatchUp(world, dice, seconds)
}

const failOver: Inflict = async (world, dice) => {
  const secondsBehind = dice.pick([0, ...jumpSeconds])
  await world.cluster.failOver(secondsBehind)
  return writeAndCatchUp(world, dice, secondsBehind)
}

const stopServer: Inflict = async (world, dice) => {
  const loan = await lend(world)
  await until("two servers are up", () => world.servers.filter(({ up }) => up()).length > 1)
  const [victim, request] = [anyUp(world.servers, dice), errand(loan, true)]
  const stopped = world.outside.ambush("/stall", victim.suspend)
  const answer = postTo(victim, request)
  const resume = await Promise.race([stopped, answer.then(() => undefined)])
  if (!resume) return false
  const locks = await world.cluster.column(
    "select pid from pg_locks where relation = 'travel.errands'::regclass and mode = 'RowExclusiveLock'"
  )
  await Promise.all([expectProgress(world, dice, loan, "a server was stopped"), sleep(deadlineMillis)]).finally(resume)
  await answer
  if ((await timesRun(world, request)) > 0) world.report("late", "A stopped server's call committed past its deadline.")
  return locks.length > 0
}

/** It holds the webhook's lease, and has delivered a batch that its checkpoint does not yet cover. */
const stopWorker: Inflict = async (world, dice) => {
  const loan = await lend(world)
  let resume: (() => void) | undefined
  await until("a worker posts to the webhook", async () => {
    const stop = (pid: number) => world.workers.find((each) => each.up() && each.pid() === pid)?.suspend()
    return (resume = await atMost(60_000, world.outside.ambush("/webhook", stop)))
  })
  await expectProgress(world, dice, loan, "a worker was stopped").finally(resume)
  return true
}

const silence: Inflict = async (world, dice) => {
  const loan = await lend(world)
  const { swallowed, end } = world.proxy.silence()
  await expectProgress(world, dice, loan, "connections were silent").finally(end)
  return swallowed()
}

export const faults = {
  "server stopped": { act: "hang", lane: "server", cards: 1, inflict: stopServer },
  "worker stopped": { act: "hang", lane: "worker", cards: 1, inflict: stopWorker },
  "connections silent": { act: "hang", lane: "network", cards: 1, inflict: silence },
  "server killed": { act: "outage", lane: "server", cards: 1, inflict: ({ servers }, dice) => killOne(servers, dice) },
  "server killed at a claim": {
    act: "outage",
    lane: "server",
    cards: 1,
    inflict: ({ relay }) => springs(relay.killAtClaim())
  },
  "worker killed": { act: "outage", lane: "worker", cards: 1, inflict: ({ workers }, dice) => killOne(workers, dice) },
  // Not during a failover: a backend that is ended while it waits for the standby shows a commit that the standby lacks.
  "backends terminated": { act: "outage", lane: "postgres", cards: 4, inflict: terminateBackends },
  "Postgres crashed": { act: "outage", lane: "postgres", cards: 1, inflict: crash },
  failover: { act: "outage", lane: "postgres", cards: 1, inflict: failOver },
  "disk full": { act: "outage", lane: "postgres", cards: 1, inflict: fillDisk },
  "clock ahead": { act: "outage", lane: "clock", cards: 3, inflict: jumpAhead },
  "clock back": { act: "outage", lane: "clock", cards: 2, inflict: jumpBack },
  "cut before a commit": { lane: "commits", cards: 13, inflict: ({ proxy }) => springs(proxy.cutAtCommit("before")) },
  "cut after a commit": { lane: "commits", cards: 13, inflict: ({ proxy }) => springs(proxy.cutAtCommit("after")) },
  "webhook failed": {
    lane: "webhook",
    cards: 4,
    inflict: atSink(({ outside }, dice) => springs(outside.failWebhook(dice.pick(["refuse", "hang up"] as const))))
  },
  "table sink failed": { lane: "table", cards: 2, inflict: atSink(failTable) }
} satisfies Record<string, Fault>

export type Kind = keyof typeof faults
