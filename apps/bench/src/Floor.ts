// The floor: the statements that our side really sends, sent again through bare `pg` with fresh ids. It costs what
// Postgres and the driver cost, and nothing of ours.
import { randomUUID } from "node:crypto"
import type pg from "pg"
import { v7 } from "uuid"
import type { Contender, Write } from "./Contender.js"
import { type Sent, sentDuring } from "./Statements.js"

type Query = Sent["query"]

/** A UUID, or a digest such as a derived id, a fingerprint or the key of a lock. */
const anId = /([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{16,})/g

const idsIn = ({ text, values = [] }: Query): ReadonlyArray<string> =>
  [text, ...values.flat()].flatMap((value) => (typeof value === "string" ? (value.match(anId) ?? []) : []))

/** Another id of the same form, so that it falls in an index as a real one would. */
const another = (id: string): string => {
  if (id.includes("-")) return id[14] === "7" ? v7() : randomUUID()
  return randomUUID().replaceAll("-", "").padEnd(id.length, id).slice(0, id.length)
}

/** Cuts a value at its ids once, so that filling in others is only a concatenation. */
const templateOf = (value: unknown): ((fresh: ReadonlyMap<string, string>) => unknown) => {
  if (Array.isArray(value)) {
    const items = value.map(templateOf)
    return (fresh) => items.map((item) => item(fresh))
  }
  const parts = typeof value === "string" ? value.split(anId) : []
  if (parts.length < 2) return () => value
  return (fresh) => parts.reduce((text, part, at) => text + (at % 2 ? (fresh.get(part) ?? part) : part))
}

/** What needs one connection: a transaction, or a statement outside any. */
const unitsOf = (sent: ReadonlyArray<Sent>): ReadonlyArray<ReadonlyArray<Query>> => {
  const units: Array<Array<Query>> = []
  const open = new Map<pg.Client, Array<Query>>()
  for (const { client, query } of sent) {
    const unit = open.get(client) ?? []
    if (unit.push(query) === 1) units.push(unit)
    if (/^\s*begin\b/i.test(query.text)) open.set(client, unit)
    if (/\b(commit|rollback)[\s;]*$/i.test(query.text)) open.delete(client)
  }
  return units
}

/** A joined write gives up on a lock after 20 ms, and its members then go alone. The floor cannot, so it waits. */
const patient = (text: string): string => text.replace("'lock_timeout', '20ms'", "'lock_timeout', '0'")

/**
 * Records `callers` writes that start together, joined as our side joins them, and returns what does as many again.
 * A unit waits for the earlier ones that name one of its ids. For one caller, it waits for all of them.
 */
export const recordWrites = async (
  { Client, pool }: Contender,
  write: Write,
  callers: number
): Promise<(organizationId: string) => Promise<unknown>> => {
  const record = (organizationId: string) =>
    sentDuring(Client, () => Promise.all(Array.from({ length: callers }, () => write(organizationId, randomUUID()))))
  // An id that other calls name too, such as an action's or a key's, has to stay.
  const shared = new Set((await record(randomUUID())).flatMap(({ query }) => idsIn(query)))
  const recordedIn = randomUUID()
  const units = unitsOf(await record(recordedIn)).map((queries) => ({
    ids: queries.flatMap(idsIn).filter((id) => !shared.has(id) && id !== recordedIn),
    statements: queries.map((query) => ({
      query,
      text: templateOf(patient(query.text)),
      values: templateOf(query.values)
    }))
  }))
  const ownIds = [...new Set(units.flatMap(({ ids }) => ids))]
  const steps = units.map(({ ids, statements }, at) => ({
    statements,
    after: units
      .slice(0, at)
      .flatMap((earlier, index) => (callers === 1 || earlier.ids.some((id) => ids.includes(id)) ? [index] : []))
  }))

  return (organizationId) => {
    const fresh = new Map(ownIds.map((id) => [id, another(id)])).set(recordedIn, organizationId)
    const done: Array<Promise<void>> = []
    const send = async ({ statements, after }: (typeof steps)[number]): Promise<void> => {
      for (const index of after) await done[index]
      const client = await pool.connect()
      try {
        for (const { query, text, values } of statements) {
          await client.query({ ...query, text: text(fresh), values: values(fresh) } as Query)
        }
      } finally {
        client.release()
      }
    }
    for (const step of steps) done.push(send(step))
    return Promise.all(done)
  }
}
