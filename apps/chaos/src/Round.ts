import { setTimeout as sleep } from "node:timers/promises"
import { check } from "./Checker.js"
import { inflict } from "./Deck.js"
import { evidenceOf } from "./Evidence.js"
import type { Kind } from "./Faults.js"
import { countersign } from "./Processes.js"
import { runWorkload } from "./Workload.js"
import type { World } from "./World.js"

/** The product's own checks. The checkpoint is the one that the workers published. */
const audit = async ({ place, report }: World, exported: number): Promise<void> => {
  const verify = async (): Promise<void> => {
    const { sealed, unsealed } = JSON.parse(await countersign(place, "--json", "verify", "--checkpoint", "checkpoint"))
    if (sealed + unsealed !== exported)
      throw new Error(`The ledger has ${sealed + unsealed} entries, and the sinks ${exported}.`)
  }
  for (const each of await Promise.allSettled([verify(), countersign(place, "rebuild", "--check")])) {
    if (each.status === "rejected") report("audit", `${each.reason.message} ${each.reason.stdout ?? ""}`.slice(0, 500))
  }
}

/** It reports to the world what it finds broken, and gives counts of the work that was done. */
export const playRound = async (
  world: World,
  seed: number,
  kinds: ReadonlyArray<Kind>,
  count: number
): Promise<Readonly<Record<string, number>>> => {
  const work = await runWorkload(world, seed, () => sleep(2000).then(() => inflict(world, seed, kinds, count)))
  world.note("the clients have their answers")
  const evidence = await evidenceOf(world, work)
  world.note("the sinks have caught up")
  for (const { rule, message } of check(evidence)) world.report(rule, message)
  for (const said of [...world.servers, ...world.workers].flatMap(({ crashes }) => crashes)) world.report("crash", said)
  await audit(world, evidence.sinks.table.length)

  const keysOf = (some: ReadonlyArray<{ readonly key: string }>): number => new Set(some.map(({ key }) => key)).size
  return {
    commands: work.commands.length,
    "unknown outcomes": work.commands.filter(({ refusals }) => refusals.has("OUTCOME_UNKNOWN")).length,
    "remote commands": keysOf(work.told),
    "remote unknown outcomes": keysOf(work.told.filter((answer) => "code" in answer)),
    "caller killed": work.callersKilled,
    ...world.relay.mishaps,
    entries: evidence.sinks.table.length
  }
}
