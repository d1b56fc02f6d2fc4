import { randomUUID } from "node:crypto"
import { mock } from "node:test"
import { type Case, expectCount, keepBusy, type Round, type Side, type Timing } from "./Case.js"
import { type Contender, pageRows, reads, writes } from "./Contender.js"

export type Contenders = Readonly<Record<Side, Contender>>

const onEach = (contenders: Contenders, roundOf: (contender: Contender) => Round | undefined): Pick<Case, Side> =>
  Object.fromEntries(Object.entries(contenders).map(([side, contender]) => [side, roundOf(contender)]))

/** Counted apart from the timed work, which the counting would slow. */
const statementsOf = async (
  { Client }: Contender,
  callers: number,
  operation: () => Promise<unknown>
): Promise<number> => {
  const { mock: spy } = mock.method(Client.prototype, "query")
  const { latencies } = await keepBusy(callers, 0.02, operation).finally(() => mock.reset())
  return spy.callCount() / latencies.length
}

const count = async ({ pool }: Contender, source: string, values: Array<unknown> = []): Promise<number> =>
  Number((await pool.query(`select count(*) from ${source}`, values)).rows[0].count)

/** One round of a write, under an organization of its own, so that its rows can be counted. */
export const writeRound = (
  contender: Contender,
  name: (typeof writes)[number],
  callers: number,
  seconds: number
): Round | undefined => {
  const write = contender.writes[name]
  if (write === undefined) return undefined
  return async (): Promise<Timing> => {
    const [organizationId, things] = [randomUUID(), name === "created" ? await count(contender, "things") : 0]
    const timing = await keepBusy(callers, seconds, () => write(organizationId, randomUUID()))
    const done = `${contender.tables[0]} where organization_id = $1 and action_name = $2 and status = 'succeeded'`
    expectCount(`${name} entries`, await count(contender, done, [organizationId, name]), timing.latencies.length)
    if (name === "created") expectCount("things", await count(contender, "things"), things + timing.latencies.length)
    return { ...timing, statements: await statementsOf(contender, callers, () => write(organizationId, randomUUID())) }
  }
}

export const writeCases = (contenders: Contenders, seconds: number): ReadonlyArray<Case> =>
  writes.flatMap((name) =>
    [1, 16].map((callers) => ({
      name,
      callers,
      ...onEach(contenders, (each) => writeRound(each, name, callers, seconds))
    }))
  )

/** Building an index afterwards is several times quicker. It also packs it tighter, so bytes are counted before. */
const fillQuickly = async ({ fill, pool, tables }: Contender, from: number, to: number): Promise<void> => {
  const { rows } = await pool.query<{ name: string; definition: string }>(
    `select indexrelid::regclass as name, pg_get_indexdef(indexrelid) as definition from pg_index
     where indrelid = any($1::regclass[]) and not indisunique`,
    [tables]
  )
  for (const { name } of rows) await pool.query(`drop index ${name}`)
  await fill?.(from, to)
  for (const { definition } of rows) await pool.query(definition)
  await pool.query("vacuum analyze")
  await pool.query("checkpoint")
}

/** `contenders` have databases of their own, which hold the history and nothing else. */
export const readCases = (contenders: Contenders, seconds: number, entries: number): ReadonlyArray<Case> => {
  const sample = Math.round(entries / 20)
  const once = (step: (contender: Contender) => Promise<unknown>, before?: () => Promise<unknown>) => {
    let done: Promise<unknown> | undefined
    return () => (done ??= Promise.resolve(before?.()).then(() => Promise.all(Object.values(contenders).map(step))))
  }
  const fillSample = once(async ({ fill }) => fill?.(1, sample))
  const prepare = once((contender) => fillQuickly(contender, sample + 1, entries), fillSample)

  const readRound = (contender: Contender, name: (typeof reads)[number]): Round | undefined => {
    const read = contender.reads[name]
    const checked = async () => expectCount("rows", new Set((await read?.())?.filter(Boolean)).size, pageRows)
    return (
      read &&
      (async () => ({ ...(await keepBusy(1, seconds, checked)), statements: await statementsOf(contender, 1, read) }))
    )
  }

  const bytes = ({ fill, pool, tables }: Contender): Round | undefined =>
    fill &&
    (async () => {
      const { rows } = await pool.query(
        "select sum(pg_total_relation_size(name)) from unnest($1::regclass[]) as name",
        [tables]
      )
      return Number(rows[0].sum) / sample
    })

  return [
    { name: "bytes", callers: 1, unit: "bytes an entry", rounds: 1, prepare: fillSample, ...onEach(contenders, bytes) },
    ...reads.map((name) => ({
      name,
      callers: 1,
      rounds: 3,
      prepare,
      ...onEach(contenders, (each) => readRound(each, name))
    }))
  ]
}
