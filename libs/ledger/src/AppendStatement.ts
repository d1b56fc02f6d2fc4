// The one statement that appends entries and makes the writes that go with them.
import type { Draft } from "@countersign/model"
import { admitted, type Bind, parameters, type Query, type RowsQuery, type Write } from "@countersign/sql"
import { toRow } from "./EntryRows.js"

/** Entries, with the projection rows, payloads and jobs that must be written if and only if they are. */
export interface Change {
  readonly entries: ReadonlyArray<Draft>
  readonly writes: ReadonlyArray<Write>
  /** Streams that its author took to be empty without reading them. If one is not, nothing is written. */
  readonly unread?: ReadonlyArray<string> | undefined
  /** Entries that its author took to be there still. If one is not, nothing is written. */
  readonly follows?: ReadonlyArray<string> | undefined
}

export const combine = (...changes: ReadonlyArray<Change>): Change => ({
  entries: new Array<Draft>().concat(...changes.map(({ entries }) => entries)),
  writes: new Array<Write>().concat(...changes.map(({ writes }) => writes)),
  unread: new Array<string>().concat(...changes.map(({ unread = [] }) => unread)),
  follows: new Array<string>().concat(...changes.map(({ follows = [] }) => follows))
})

export interface Circumstances {
  /** Strangers must not wait for the transaction that holds one member's key: it may itself be waiting for them. */
  readonly joined?: boolean
}

/** Whether the database can find nothing to refuse or to replay in a change, and so has only to insert it. */
export const isPlain = ({ entries, writes, unread, follows }: Change): boolean =>
  writes.length === 0 &&
  !unread?.length &&
  !follows?.length &&
  entries.every((entry) => entry.idempotencyKey === null && entry.stream === null && entry.amendsActionId === null)

const toJson = (entries: ReadonlyArray<Draft>): string => JSON.stringify(entries.map(toRow))

/** For a plain change. It gives each entry's id and time. */
export const insertStatement = ({ entries }: Change): Query => ({
  text: `insert into countersign.entries select * from pg_catalog.jsonb_populate_recordset(null::countersign.entries, $1)
   where ${admitted} returning id::text, countersign.rfc3339(occurred_at) as "occurredAt"`,
  values: [toJson(entries)]
})

// A refusal has no stamps, and a replay has none for the entry that it repeats.
const appended = "(select outcome -> 'stamps' <> '[]' from appended)"

/** Rows for one query go in one parameter, so that the text is the same however many there are. */
const queriesOf = (writes: ReadonlyArray<Write>, bind: Bind): ReadonlyArray<string> => {
  const queries: Array<string> = []
  const rows = new Map<RowsQuery, Map<unknown, object>>()
  for (const write of writes) {
    if (typeof write === "function") queries.push(write(bind, appended))
    else rows.set(write.query, (rows.get(write.query) ?? new Map()).set(write.key ?? write, write.row))
  }
  const inOrder = [...rows].sort(([a], [b]) => (a.name < b.name ? -1 : 1))
  return [...inOrder.map(([query, own]) => query.text(bind(JSON.stringify([...own.values()])), appended)), ...queries]
}

/** The order keeps the plan on the index, however few streams the statistics know of. */
const areEmpty = (streams: string): string =>
  `not exists (select from unnest(${streams}::text[]) as unread (name),
    lateral (select from countersign.entries where stream = unread.name order by stream_version limit 1) as found)`

const areThere = (ids: string): string =>
  `not exists (select from unnest(${ids}::uuid[]) as followed (id)
    where (select true from countersign.entries where id = followed.id order by id limit 1) is null)`

/**
 * For any change. It gives the `outcome` of `countersign.append_batch`, or no row where a condition does not hold. What
 * can run on a joined client answers in text, since Drizzle and Kysely parse rows with the host's parsers.
 */
export const appendStatement = ({ entries, writes, unread, follows }: Change, { joined }: Circumstances): Query => {
  const { bind, values } = parameters()
  const conditions = [
    admitted,
    ...(follows?.length ? [areThere(bind(follows))] : []),
    ...(unread?.length ? [areEmpty(bind(unread))] : [])
  ]
  const batch = bind(toJson(entries))
  const source = joined ? " from set_config('lock_timeout', '20ms', true)" : ""
  const append = (cast: string): string =>
    `select countersign.append_batch(${batch})${cast} as outcome${source} where ${conditions.join(" and ")}`
  if (writes.length === 0) return { text: append("::text"), values }
  const queries = queriesOf(writes, bind)
  const text = `with appended as materialized (${append("")}),
    ${queries.map((query, at) => `w${at} as materialized (${query})`).join(",\n")}
    select outcome::text, ${queries.map((_, at) => `(select count(*) from w${at})`).join(" + ")} as written from appended`
  return { text, values }
}
