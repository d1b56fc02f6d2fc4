// Gathers what the checker judges by, once the workload has ended.
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { type Entry, LedgerStore } from "countersign"
import { Effect } from "effect"
import type { Evidence } from "./Checker.js"
import { until } from "./Waiting.js"
import type { Work } from "./Workload.js"
import type { World } from "./World.js"

/** What follows the last newline is still being written. */
const linesOf = ({ place }: World): ReadonlyArray<string> =>
  readFileSync(join(place.cwd, "exported.jsonl"), { encoding: "utf8", flag: "a+" }).split("\n").slice(0, -1)

const domainOf = async ({ cluster: { column }, outside }: World): Promise<Evidence["domain"]> => {
  const moved = async (table: string, value: string) =>
    Object.fromEntries(
      await column<[string, number]>(`select json_build_array(id, ${value}) from travel.${table} where revision > 1`)
    )
  return {
    people: await column("select email from travel.people"),
    notes: await column("select key from travel.notes"),
    letters: outside.letters,
    revisions: await moved("bookings", "revision"),
    refunded: await moved("invoices", "refunded_cents")
  }
}

/** Appends one more entry, and waits until every sink has it. */
const flush = async (world: World): Promise<void> => {
  const end = {
    actionName: "end",
    principalType: "system",
    principalId: "chaos",
    targetType: "round",
    targetId: "1"
  } as const
  const { id } = (await world.operate(Effect.flatMap(LedgerStore, (ledger) => ledger.append(end)))).entry
  const inTable = () => world.cluster.column("select 1 from travel.exported where entry ->> 'id' = $1", id)
  await until("the webhook has caught up", () => world.outside.posted.findLast((entry) => entry.id === id))
  await until("the table has caught up", async () => (await inTable()).length > 0 || sleep(300))
  await until("the file has caught up", () => linesOf(world).findLast((line) => line.includes(id)) ?? sleep(300))
}

export const evidenceOf = async (
  world: World,
  { commands, told, acknowledged }: Work,
  { awaitMarks } = { awaitMarks: true }
): Promise<Evidence> => {
  const { cluster, outside, relay } = world
  const unmarked = () => cluster.column("select id from countersign.dispatches where not marked")
  if (awaitMarks) await until("every overdue effect is marked", async () => (await unmarked()).length === 0)
  await flush(world)
  return {
    commands,
    acknowledged,
    remote: { told, sent: outside.parcels, reported: relay.reported },
    sinks: {
      table: await cluster.column<Entry>("select entry from travel.exported order by place"),
      file: linesOf(world).map((line) => JSON.parse(line)),
      webhook: [...outside.posted]
    },
    domain: await domainOf(world)
  }
}
