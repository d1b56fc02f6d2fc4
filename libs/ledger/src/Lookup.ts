// Reading any number of streams in one statement, and so as they all stood at one moment.
import type { Entry, Timestamp } from "@countersign/model"
import { admitted, type Query } from "@countersign/sql"
import { entryColumns } from "./EntryRows.js"

export interface History {
  /** The database's clock, which every process shares. */
  readonly now: Timestamp
  readonly entries: ReadonlyArray<Entry>
}

/** One way to find entries from a key, and what they come to. */
export interface Lookup<A> {
  /** A query for rows of `countersign.entries`, which has the key as `wanted.key`. */
  readonly entries: string
  readonly fold: (key: string, history: History) => A
}

export type Wanted = readonly [lookup: Lookup<unknown>, key: string]

export interface Snapshot {
  readonly now: Timestamp
  /** Only for what was asked for. */
  readonly get: <A>(lookup: Lookup<A>, key: string) => A
}

/** The entries of the stream that an SQL expression names. */
export const entriesOf = (stream: string): string => `select * from countersign.entries where stream = ${stream}`

/** Its first and its last entry, for a stream whose state follows from those two however long it grows. */
export const endsOf = (stream: string): string =>
  `(${entriesOf(stream)} and stream_version = 1)
   union all (${entriesOf(stream)} and stream_version > 1 order by stream_version desc limit 1)`

export const wholeStream: Lookup<History> = { entries: entriesOf("wanted.key"), fold: (_, history) => history }
export const streamEnds: Lookup<History> = { entries: endsOf("wanted.key"), fold: (_, history) => history }

export interface Found {
  readonly now: Timestamp
  /** JSON of `ByKey`. It comes as text, which no type parser of the host's changes. */
  readonly found: string
}

type ByKey = ReadonlyArray<Readonly<Record<string, ReadonlyArray<Entry> | null>>>

/**
 * Entries come as JSON, since for a few of them describing their many columns costs `pg` more than reading them. The
 * keys are hidden in a subquery: a planner that can count them makes a new plan every time, at ten times the cost.
 */
const selectFor = (entries: string, at: number): string =>
  `(select json_object_agg(wanted.key, (
      select json_agg(entry order by entry."streamVersion") from (select ${entryColumns} from (${entries}) as e) as entry
    )) from unnest((select $${at + 1}::text[])) as wanted (key))`

/** The statement that reads all that is wanted, and how to make sense of its one row. */
export const lookUp = (wanted: ReadonlyArray<Wanted>): Query & { readonly snapshotOf: (row: Found) => Snapshot } => {
  const keys = new Map<string, Set<string>>()
  for (const [{ entries }, key] of wanted) keys.set(entries, (keys.get(entries) ?? new Set<string>()).add(key))
  const queries = [...keys.keys()].sort()
  return {
    text: `select countersign.rfc3339(statement_timestamp()) as now, json_build_array(${queries.map(selectFor).join(", ")})::text as found
      where ${admitted}`,
    values: queries.map((entries) => [...(keys.get(entries) ?? [])]),
    snapshotOf: ({ now, found }) => {
      const byKey = JSON.parse(found) as ByKey
      return {
        now,
        get: ({ entries, fold }, key) => fold(key, { now, entries: byKey[queries.indexOf(entries)]?.[key] ?? [] })
      }
    }
  }
}
