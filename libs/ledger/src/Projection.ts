import { draft, type Draft, type DraftFields, type Entry, type Timestamp } from "@countersign/model"
import { type RowsQuery, type RowWrite, snakeCase } from "@countersign/sql"
import type { Change } from "./AppendStatement.js"
import type { History } from "./Lookup.js"

type Event = NonNullable<Entry["event"]>

/** A table that is nothing but a fold over streams of events: one stream for each value of its column `id`. */
export interface Projection<State, E extends Event> {
  /** Its streams are named `<kind>/<id>`. */
  readonly kind: string
  /** In the schema `countersign`. */
  readonly table: string
  readonly decode: (event: unknown) => E
  /** Applies a recorded fact, and never refuses one. */
  readonly evolve: (state: State | undefined, event: E, entry: Draft) => State | undefined
  /** The row's other columns, named in camel case, or undefined when this state has no row. */
  readonly toRow: (state: State) => object | undefined
}

/** A stream's state as it was read, and the version that the next event must follow. */
export interface Loaded<State> {
  readonly id: string
  readonly state: State | undefined
  readonly version: number
  readonly now: Timestamp
  /** Of the entry that began the stream. */
  readonly correlationId?: string | null | undefined
}

export const streamOf = ({ kind }: { readonly kind: string }, id: string): string => `${kind}/${id}`

export const idOfStream = (stream: string): string => stream.slice(stream.indexOf("/") + 1)

export const fold = <State, E extends Event>(
  projection: Projection<State, E>,
  id: string,
  { entries, now }: History
): Loaded<State> => ({
  id,
  now,
  state: entries.reduce<State | undefined>(
    (state, entry) => projection.evolve(state, projection.decode(entry.event), entry),
    undefined
  ),
  version: entries.at(-1)?.streamVersion ?? 0,
  correlationId: entries[0]?.correlationId
})

export const toColumns = (id: string, fields: object): Record<string, unknown> => {
  const row: Record<string, unknown> = { id }
  for (const name in fields) if (name !== "id") row[snakeCase(name)] = fields[name as keyof object]
  return row
}

const remove =
  (table: string): RowsQuery["text"] =>
  (rows, when) =>
    `delete from countersign.${table}
   where id = any(array(select jsonb_array_elements(${rows}) ->> 'id')) and ${when} returning 1`

const put = (table: string, columns: ReadonlyArray<string>): RowsQuery["text"] => {
  const assignments = columns.map((column) => `${column} = excluded.${column}`).join(", ")
  return (rows, when) => `insert into countersign.${table}
    select * from jsonb_populate_recordset(null::countersign.${table}, ${rows}) where ${when}
    on conflict (id) do update set ${assignments} returning 1`
}

const queries = new Map<string, RowsQuery>()

/** `fields` is undefined for a row that has to go. */
export const writeRow = (table: string, id: string, fields: object | undefined): RowWrite => {
  const row = toColumns(id, fields ?? {})
  const columns = Object.keys(row).sort()
  const name = `${table} ${columns.join()}`
  if (!queries.has(name)) queries.set(name, { name, text: fields ? put(table, columns) : remove(table) })
  return { query: queries.get(name) as RowsQuery, row, key: id }
}

export interface Advanced<State> extends Change {
  /** The stream once the change has been committed. */
  readonly next: Loaded<State>
}

/** The change that appends events to a stream and brings its row up to date. */
export const advance = <State, E extends Event>(
  projection: Projection<State, E>,
  from: Loaded<State>,
  events: ReadonlyArray<DraftFields & { readonly event: E }>
): Advanced<State> => {
  const entries = events.map((fields, at) =>
    Object.assign(draft(fields), { stream: streamOf(projection, from.id), streamVersion: from.version + at + 1 })
  )
  const state = entries.reduce((before, entry) => projection.evolve(before, entry.event as E, entry), from.state)
  const [before, after] = [from.state, state].map((each) => (each === undefined ? undefined : projection.toRow(each)))
  return {
    entries,
    writes: before === undefined && after === undefined ? [] : [writeRow(projection.table, from.id, after)],
    next: {
      id: from.id,
      now: from.now,
      state,
      version: from.version + events.length,
      correlationId: (from.version > 0 ? from : entries[0])?.correlationId
    }
  }
}

/** A stream that has no events yet. */
export const unwritten = <State>(id: string, now: Timestamp): Loaded<State> => ({
  id,
  state: undefined,
  version: 0,
  now
})
