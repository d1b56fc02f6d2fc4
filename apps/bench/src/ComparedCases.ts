import { randomUUID } from "node:crypto"
import { type Case, expectCount, keepBusy, type Round, type Side } from "./Case.js"
import { type Contender, pageRows, reads, writes } from "./Contender.js"
import { recordWrites } from "./Floor.js"
import { sentDuring } from "./Statements.js"

export type Contenders = Readonly<Partial<Record<Side, Contender>>>

const onEach = (contenders: Contenders, roundOf: (contender: Contender) => Round | undefined): Pick<Case, Side> =>
  Object.fromEntries(Object.entries(contenders).map(([side, contender]) => [side, roundOf(contender)]))

/** Counted apart from the timed work, which the counting would slow. */
const statementsOf = async (
  { Client }: Contender,
  callers: number,
  operation: () => Promise<unknown>
): Promise<number> => {
  let operations = 0
  const sent = await sentDuring(Client, () => keepBusy(callers, 0.02, () => (operations++, operation())))
  return sent.length / operations
}

const count = async ({ pool }: Contender, source: string, values: Array<unknown> = []): Promise<number> =>
  Number((await pool.query(`select count(*) from ${source}`, values)).rows[0].count)

export const countSucceeded = (contender: Contender, organizationId: string, action: string): Promise<number> =>
  count(contender, `${contender.tables[0]} where organization_id = $1 and action_name = $2 and status = 'succeeded'`, [
    organizationId,
    action
  ])

type WriteName = (typeof writes)[number]

/** One round of a write, under an organization of its own, so that its rows can be counted. */
const timeWrites = async (
  contender: Contender,
  name: WriteName,
  { callers, writesEach, seconds }: { callers: number; writesEach: number; seconds: number },
  operation: (organizationId: string) => Promise<unknown>
): ReturnType<Round> => {
  const [organizationId, things] = [randomUUID(), name === "created" ? await count(contender, "things") : 0]
  const { figure, latencies } = await keepBusy(callers, seconds, () => operation(organizationId))
  const done = latencies.length * writesEach
  expectCount(`${name} entries`, await countSucceeded(contender, organizationId, name), done)
  if (name === "created") expectCount("things", await count(contender, "things"), things + done)
  const statements = await statementsOf(contender, callers, () => operation(organizationId))
  return { figure: figure * writesEach, latencies, statements: statements / writesEach }
}

/** `floor` is our side once more, in a database of its own, where its statements are recorded and sent again. */
export const writeCases = (contenders: Contenders, floor: Contender, seconds: number): ReadonlyArray<Case> =>
  writes.flatMap((name) =>
    [1, 16].map((callers) => ({
      name,
      callers,
      settles: true,
      ...onEach(
        contenders,
        (each) => () =>
          timeWrites(each, name, { callers, writesEach: 1, seconds }, (organizationId) =>
            each.writes[name](organizationId, randomUUID())
          )
      ),
      floor: async () =>
        timeWrites(
          floor,
          name,
          { callers: 1, writesEach: callers, seconds },
          await recordWrites(floor, floor.writes[name], callers)
        )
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
      settles: true,
      prepare,
      ...onEach(contenders, (each) => readRound(each, name))
    }))
  ]
}
