import { setTimeout as sleep } from "node:timers/promises"
import type { Dice } from "./Dice.js"
import type { Supervised } from "./Processes.js"
import { until, type World } from "./World.js"

type Fault = (world: World, dice: Dice) => unknown

/** One that is still starting has nothing to lose. */
const killOne = async (processes: ReadonlyArray<Supervised>, dice: Dice): Promise<void> => {
  const victim = dice.pick(processes)
  await until("a process is up again", victim.up)
  await sleep(dice.below(1000))
  victim.kill()
}

const faults: Readonly<Record<string, Fault>> = {
  "server killed": ({ servers }, dice) => killOne(servers, dice),
  "server killed at a claim": ({ relay }) => relay.killAtClaim(),
  "worker killed": ({ workers }, dice) => killOne(workers, dice),
  "backends terminated": ({ admin }) =>
    admin.query(`select pg_terminate_backend(pid) from (
      select pid from pg_stat_activity where usename = 'countersign_app' order by state = 'idle' limit 5) as busiest`),
  "Postgres crashed": ({ postgres }, dice) => postgres.restart(() => sleep(dice.below(500))),
  "cut before a commit": ({ proxy }) => proxy.cutAtCommit("before"),
  "cut after a commit": ({ proxy }) => proxy.cutAtCommit("after"),
  "webhook failed": ({ outside }, dice) => outside.failWebhook(dice.pick(["refuse", "hang up"] as const)),
  "table sink failed": async ({ admin }) => {
    await admin.query("revoke insert on travel.exported from countersign_app")
    await sleep(300)
    await admin.query("grant insert on travel.exported to countersign_app")
  }
}

/** Deals the kinds like cards, so that a short round has each. It returns how many there were of each. */
export const inflict = async (world: World, dice: Dice, count: number): Promise<Readonly<Record<string, number>>> => {
  const [done, deck] = [{} as Record<string, number>, Array<[string, Fault]>()]
  for (let left = count; left > 0; left--) {
    if (deck.length === 0) deck.push(...Object.entries(faults))
    const [[name, fault]] = deck.splice(dice.below(deck.length), 1) as [[string, Fault]]
    await sleep(200 + dice.below(800))
    await fault(world, dice)
    done[name] = (done[name] ?? 0) + 1
  }
  return done
}
