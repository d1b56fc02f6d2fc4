// Sets a ledger beside one ten times its size. In both, one organization, principal and target own nearly every row.
import { randomUUID } from "node:crypto"
import { writeFile } from "node:fs/promises"
import { join } from "node:path"
import { LedgerStore, Provenance } from "countersign"
import { Effect } from "effect"
import { camelToSnake } from "effect/String"
import { countEntries, record } from "./BulkCases.js"
import { expectCount, keepBusy, percentile } from "./Case.js"
import { pageRows, writes } from "./Contender.js"
import { inScratchFolder, linesIn } from "./Files.js"
import { type Ours, risingId } from "./Ours.js"
import { countersign, type Ran } from "./Program.js"

export interface Growth {
  readonly name: string
  readonly unit: "ms" | "MB" | "µs an entry" | "bytes an entry"
  readonly small: number
  readonly large: number
}

const [organizationId, rareRows] = ["big", 2 * pageRows]
const labels = `actionName actionVersion principalSubtype actorType callerType capabilityId capabilityVersion
  authorizationSource targetType routeOrToolName idempotencyScope`.split(/\s+/)
/** Each has an index of its own, which holds only the entries that have the field. */
const references = `sessionId apiTokenId approvalId delegationId delegatedByPrincipalId correlationId causationActionId
  workflowRunId workflowStepId traceId amendsActionId`.split(/\s+/)
/** With every reference, an entry takes nearly twice the disk, so no more entries than this have them. */
const mostWithReferences = 1_000_000

/** For each filter: the value of nearly every row, and that of the oldest few, which is the hardest to find. */
const values: Readonly<Record<string, readonly [common: string, rare: string]>> = {
  organizationId: [organizationId, "small"],
  principalId: ["bench", "rare"],
  targetId: ["hot", "rare"],
  actionKind: ["update", "delete"],
  status: ["failed", "succeeded"],
  evaluatedRisk: ["low", "critical"],
  principalType: ["agent", "user"],
  delegatedByPrincipalType: ["user", "workflow"],
  ...Object.fromEntries([...labels, ...references].map((field) => [field, ["common", "rare"]])),
  amendsActionId: [randomUUID(), randomUUID()]
}

/** One entry in `every` has the common references. */
const fill = async ({ pool }: Ours, entries: number, every: number): Promise<void> => {
  const columns = Object.keys(values).map(camelToSnake)
  const insert = (from: number, to: number, rare?: string) => {
    const row = Object.entries(values).map(([field, [common, uncommon]]) => {
      if (field === rare) return `'${uncommon}'`
      if (!references.includes(field)) return `'${common}'`
      return `case when n % ${every} = 0 then '${common}' end${field === "amendsActionId" ? "::uuid" : ""}`
    })
    return pool.query(`insert into countersign.entries (id, idempotency_key, reported_at, ${columns.join()})
      select ${risingId}, 'key-' || n, timestamptz '2020-01-01Z' + n * interval '1 second', ${row.join()}
      from generate_series(${from}, ${to}) as n`)
  }
  for (const [at, field] of Object.keys(values).entries()) await insert(at * rareRows + 1, (at + 1) * rareRows, field)
  await insert(columns.length * rareRows + 1, entries)
  await pool.query("vacuum analyze")
  await pool.query("checkpoint")
}

type Probe = (ours: Ours) => Promise<unknown>

const page =
  (filter: object, rows = pageRows): Probe =>
  async ({ run }) => {
    const { data } = await run(Effect.flatMap(LedgerStore, (ledger) => ledger.list({ organizationId, ...filter })))
    expectCount(`rows for ${JSON.stringify(filter)}`, data.length, rows)
  }

const explainOldest = Effect.gen(function* () {
  const { data } = yield* (yield* LedgerStore).list({ organizationId, order: "asc", limit: 1 })
  const { story } = yield* (yield* Provenance).explain(String(data[0]?.id), { organizationId })
  expectCount("entries in the story", story.entries.length, 1)
})

const probes: ReadonlyArray<readonly [string, Probe]> = [
  ...Object.entries(values).flatMap(([field, [common, rare]]): Array<[string, Probe]> => [
    [`page, common ${field}`, page({ [field]: common })],
    [`page, rare ${field}`, page({ [field]: rare })]
  ]),
  ["page, idempotencyKey", page({ idempotencyKey: "key-5000" }, 1)],
  ["page, common pattern", page({ actionName: "com*" })],
  ["page, rare pattern", page({ actionName: "*are" })],
  ["page, oldest reported", page({ reportedTo: "2020-01-01T00:04:00Z" })],
  ["page, all reported", page({ reportedFrom: "2020-01-01T00:00:00Z" })],
  ["page, two statuses", page({ status: ["succeeded", "denied"] })],
  ["page, two rare fields", page({ actionKind: "delete", actorType: "rare" }, 0)],
  ["page, from and to", page({ from: "2000-01-01T00:00Z", to: "2999-01-01T00:00Z", order: "asc" })],
  ["timeline of the busy target", page({ targetType: "common", targetId: "hot" })],
  ["explanation of an entry", ({ run }) => run(explainOldest)],
  ["append to the busy target", (ours) => ours.writes.append(organizationId, "hot")],
  ...writes.map((name): [string, Probe] => [name, (ours) => ours.writes[name](organizationId, randomUUID())])
]

const exportAll = async (ours: Ours): Promise<Ran> => {
  const ran = await countersign(ours.databaseUrl, ["export"], (stdout) => linesIn(stdout).then(String))
  expectCount("lines", Number(ran.stdout), await countEntries(ours))
  return ran
}

const seal = ({ databaseUrl }: Ours): Promise<Ran> =>
  inScratchFolder(async (folder) => {
    const config = join(folder, "effect.config.ts")
    await writeFile(config, "export default { search: false }")
    return countersign(databaseUrl, ["worker", "--once", "--config", config])
  })

const verify = async (ours: Ours): Promise<Ran> => {
  const ran = await countersign(ours.databaseUrl, ["--json", "verify"])
  expectCount("verified entries", JSON.parse(ran.stdout).sealed, await countEntries(ours))
  return ran
}

/** Those that go through every entry. */
const passes: Readonly<Record<string, (ours: Ours) => Promise<Ran>>> = { export: exportAll, seal, verify }

const commands: Readonly<Record<string, (ours: Ours, entries: number) => Promise<Ran>>> = {
  rebuild: ({ databaseUrl }) => countersign(databaseUrl, ["rebuild", "--check"]),
  record: (ours, entries) => record(ours, Math.round(entries / 20))
}

const sizes = {
  "entries' rows": "pg_table_size('countersign.entries')",
  "entries' indexes": "pg_indexes_size('countersign.entries')",
  log: "pg_total_relation_size('countersign.log_tiles')"
}

export const measureGrowth = async (
  small: Ours,
  large: Ours,
  entries: number,
  seconds: number
): Promise<ReadonlyArray<Growth>> => {
  const fewer = Math.round(entries / 10)
  const every = Math.ceil(entries / mostWithReferences)
  await Promise.all([fill(small, fewer, every), fill(large, entries, every)])
  const found: Array<Growth> = []
  for (const [name, probe] of probes) {
    console.error(name)
    const times = { small: Array<number>(), large: Array<number>() }
    const time = async (ours: Ours, into: Array<number>): Promise<void> => {
      const started = performance.now()
      await probe(ours)
      into.push(performance.now() - started)
    }
    await keepBusy(1, seconds, () => time(small, times.small).then(() => time(large, times.large)))
    found.push({
      name,
      unit: "ms",
      small: percentile(times.small, 0.5) as number,
      large: percentile(times.large, 0.5) as number
    })
  }
  for (const [name, pass] of Object.entries(passes)) {
    console.error(name)
    const [less, more] = [await pass(small), await pass(large)]
    found.push({
      name,
      unit: "µs an entry",
      small: (less.seconds * 1e6) / fewer,
      large: (more.seconds * 1e6) / entries
    })
    found.push({ name, unit: "MB", small: less.megabytes, large: more.megabytes })
  }
  for (const [name, size] of Object.entries(sizes)) {
    const bytes = async ({ pool }: Ours): Promise<number> =>
      Number((await pool.query(`select ${size} as bytes`)).rows[0].bytes)
    found.push({
      name,
      unit: "bytes an entry",
      small: (await bytes(small)) / fewer,
      large: (await bytes(large)) / entries
    })
  }
  for (const [name, command] of Object.entries(commands)) {
    console.error(name)
    const [less, more] = [await command(small, fewer), await command(large, entries)]
    found.push({ name, unit: "MB", small: less.megabytes, large: more.megabytes })
  }
  return found
}
