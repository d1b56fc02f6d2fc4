import { readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { Entry } from "countersign"
import { check, type Evidence, type Violation } from "./Checker.js"
import { type Command, newCommand, sendCommand } from "./Commands.js"
import { type Dice, diceFor } from "./Dice.js"
import { inflict } from "./Faults.js"
import { openNotes } from "./Notes.js"
import { openCaller } from "./Parcels.js"
import { countersign } from "./Processes.js"
import { mostCommands, until, type World } from "./World.js"

export interface Outcome {
  readonly faults: Readonly<Record<string, number>>
  readonly commands: number
  readonly parcels: Readonly<Record<string, number>>
  readonly entries: number
  readonly unknownOutcomes: number
  readonly violations: ReadonlyArray<Violation>
}

const column = async <A>({ admin }: World, text: string): Promise<Array<A>> =>
  (await admin.query<[A]>({ text, rowMode: "array" })).rows.map(([value]) => value)

const sinksOf = async (world: World): Promise<Evidence["sinks"]> => ({
  table: await column<Entry>(world, "select entry from travel.exported order by place"),
  // What follows the last newline is still being written.
  file: readFileSync(join(world.place.cwd, "exported.jsonl"), { encoding: "utf8", flag: "a+" })
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line)),
  webhook: [...world.outside.posted]
})

const domainOf = async (world: World): Promise<Evidence["domain"]> => {
  const moved = async (table: string, value: string) =>
    Object.fromEntries(
      await column<[string, number]>(
        world,
        `select json_build_array(id, ${value}) from travel.${table} where revision > 1`
      )
    )
  return {
    people: await column(world, "select email from travel.people"),
    notes: await column(world, "select key from travel.notes"),
    letters: world.outside.letters,
    revisions: await moved("bookings", "revision"),
    refunded: await moved("invoices", "refunded_cents")
  }
}

/** Waits until the workers have nothing left to record, and every sink has the newest entry. */
const settle = async (world: World): Promise<Evidence["sinks"]> => {
  const unmarked = "select id from countersign.dispatches where not marked"
  if (world.marksOverdue)
    await until("every overdue effect is marked", async () => (await column(world, unmarked)).length === 0)
  const [{ id }] = JSON.parse(await countersign(world.place, "--json", "entries", "list", "--limit", "1")).data
  await until("the sinks have caught up", async () =>
    Object.values(await sleep(400).then(() => sinksOf(world))).every((held) => held.some((entry) => entry.id === id))
  )
  return sinksOf(world)
}

/** The product's own checks. The checkpoint is the one that the workers published. */
const audit = async ({ place }: World, exported: number): Promise<ReadonlyArray<Violation>> => {
  const verify = async (): Promise<void> => {
    const { sealed, unsealed } = JSON.parse(await countersign(place, "--json", "verify", "--checkpoint", "checkpoint"))
    if (sealed + unsealed !== exported)
      throw new Error(`The ledger has ${sealed + unsealed} entries, and the sinks ${exported}.`)
  }
  const settled = await Promise.allSettled([verify(), countersign(place, "rebuild", "--check")])
  return settled.flatMap((each) =>
    each.status === "rejected"
      ? { rule: "audit", message: `${each.reason.message} ${each.reason.stdout ?? ""}`.slice(0, 500) }
      : []
  )
}

export const playRound = async (world: World, seed: number, faultCount: number): Promise<Outcome> => {
  const [notes, commands] = [await openNotes(world), Array<Command>()]
  const callers = [openCaller(world), openCaller(world)]
  let [going, keys] = [true, 0]
  const client = async (kind: string, act: (key: string, dice: Dice) => Promise<void>): Promise<void> => {
    while (going && keys < mostCommands) await act(`c${++keys}`, diceFor(seed, kind, keys))
  }
  const command = (key: string, dice: Dice): Promise<void> =>
    sendCommand(world, commands[commands.push(newCommand(key, dice, commands)) - 1] as Command, dice)
  const mischief = async (): Promise<Outcome["faults"]> => {
    await sleep(5000)
    return inflict(world, diceFor(seed, "faults"), faultCount).finally(() => (going = false))
  }

  const [faults] = await Promise.all([
    mischief(),
    ...[1, 2, 3, 4].map(() => client("command", command)),
    ...callers.flatMap(({ send }) => Array.from({ length: 8 }, () => client("parcel", send))),
    client("note", notes.inTransaction),
    client("burst", notes.burst)
  ])
  await Promise.all([notes.close(), world.relay.close(), ...callers.map(({ close }) => close())])

  const sinks = await settle(world)
  const crashes = [...world.servers, ...world.workers].flatMap((each) => each.crashes)
  const told = callers.flatMap((caller) => caller.told)
  const keysOf = (some: ReadonlyArray<{ readonly key: string }>): number => new Set(some.map(({ key }) => key)).size
  const remote = { told, sent: world.outside.parcels, reported: world.relay.reported }
  return {
    faults,
    commands: commands.length,
    parcels: {
      ordered: keysOf(told),
      unknown: keysOf(told.filter((answer) => "code" in answer)),
      "caller killed": callers.reduce((sum, { kills }) => sum + kills(), 0),
      ...world.relay.mishaps
    },
    entries: sinks.table.length,
    unknownOutcomes: commands.filter(({ refusals }) => refusals.has("OUTCOME_UNKNOWN")).length,
    violations: [
      ...check({ commands, remote, acknowledged: notes.acknowledged, sinks, domain: await domainOf(world) }),
      ...crashes.map((message) => ({ rule: "crash", message }) as const),
      ...(await audit(world, sinks.table.length))
    ]
  }
}
