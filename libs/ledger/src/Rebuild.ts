import { defaultOrganization, draft, type Entry, type Json, systemActor, type Unavailable } from "@countersign/model"
import { Database, refuseNewerSchema } from "@countersign/sql"
import { Chunk, Clock, Context, Effect, Layer, Option, Schedule, Stream } from "effect"
import { entryColumns } from "./EntryRows.js"
import { Journal, retryOnConflict } from "./Journal.js"
import { idOfStream, type Projection, streamOf, toColumns, writeRow } from "./Projection.js"

/** A projection row that is not what its entries fold to. */
export interface Difference {
  /** The table, in the schema `countersign`. */
  readonly projection: string
  readonly id: string
  /** `unreadable`: an event of the stream is damaged, so the row can be neither checked nor repaired. */
  readonly problem: "missing" | "unexpected" | "changed" | "unreadable"
  /** The columns that differ, when the problem is `changed`. */
  readonly columns: Readonly<Record<string, { readonly expected: Json; readonly actual: Json }>>
}

/** Folds the ledger and compares it with every projection. Both work beside live writers, in bounded memory. */
export class Projections extends Context.Tag("countersign/Projections")<
  Projections,
  {
    readonly check: Stream.Stream<Difference, Unavailable>
    /** Emits each difference once it has been repaired, and those that cannot be. */
    readonly rebuild: Stream.Stream<Difference, Unavailable>
  }
>() {}

declare const registered: unique symbol
type AnyProjection = Projection<unknown, NonNullable<Entry["event"]>>
export type Registered = AnyProjection & { readonly [registered]: true }

/** Forgets a projection's types, so that it can stand in a list with others. */
export const register = <State, E extends NonNullable<Entry["event"]>>(projection: Projection<State, E>): Registered =>
  projection as unknown as Registered

const pageRows = 1000
const unreadable = Symbol("unreadable")

/** The ids after `after`, up to and including `through`, or without end if that is null. */
interface Range {
  readonly after: string
  readonly through: string | null
}

const make = Effect.fnUntraced(function* (projections: ReadonlyArray<Registered>) {
  const database = yield* Database
  const journal = yield* Journal

  /** Stream names sort bytewise, and "0" follows "/". */
  const boundsOf = (projection: AnyProjection, { after, through }: Range): readonly [string, string] => [
    streamOf(projection, after),
    through === null ? `${projection.kind}0` : streamOf(projection, through)
  ]

  /** A range that holds no more than a page of streams, and no more than a page of rows. */
  const rangeAfter = (projection: AnyProjection, after: string): Effect.Effect<Range, Unavailable> =>
    database
      .one<{ through: string | null }>(
        `select least(
           (select substr(stream, ${projection.kind.length + 2}) from countersign.entries
            where stream > $1 and stream < $2 order by stream offset ${pageRows} limit 1),
           (select id from countersign.${projection.table} where id > $3 order by id offset ${pageRows} limit 1)
         ) as through`,
        [...boundsOf(projection, { after, through: null }), after]
      )
      .pipe(Effect.map(({ through }) => ({ after, through })))

  /** Reads a page at a time, since one stream may be of any length. */
  const foldRange = Effect.fnUntraced(function* (projection: AnyProjection, range: Range) {
    const states = new Map<string, unknown>()
    const [first, last] = boundsOf(projection, range)
    let place: readonly [stream: unknown, version: unknown] = [first, 2 ** 31 - 1]
    while (true) {
      const entries: ReadonlyArray<Entry> = yield* database.query<Entry>(
        `select ${entryColumns} from countersign.entries as e
         where (e.stream, e.stream_version) > ($1, $2) and e.stream <= $3
         order by e.stream, e.stream_version limit ${pageRows}`,
        [...place, last]
      )
      for (const entry of entries) {
        const id = idOfStream(entry.stream as string)
        const event = Option.liftThrowable(projection.decode)(entry.event)
        const state = states.get(id)
        states.set(
          id,
          state === unreadable || Option.isNone(event) ? unreadable : projection.evolve(state, event.value, entry)
        )
        place = [entry.stream, entry.streamVersion]
      }
      if (entries.length < pageRows) return states
    }
  })

  /** Postgres compares, so that both sides are in the columns' own types. */
  const compare = Effect.fnUntraced(function* (projection: AnyProjection, range: Range) {
    const states = [...(yield* foldRange(projection, range))]
    const damaged = states.filter(([, state]) => state === unreadable).map(([id]) => id)
    const rows = new Map(
      states.map(([id, state]) => [
        id,
        state === undefined || state === unreadable ? undefined : projection.toRow(state)
      ])
    )
    const table = `countersign.${projection.table}`
    const found = yield* database.query<Omit<Difference, "projection">>(
      `select id,
         case when actual.fields is null then 'missing' when expected.fields is null then 'unexpected' else 'changed' end as problem,
         (select coalesce(jsonb_object_agg(key, jsonb_build_object('expected', value, 'actual', actual.fields -> key)), '{}')
          from jsonb_each(expected.fields) where value <> actual.fields -> key) as columns
       from (select id, to_jsonb(r) as fields from jsonb_populate_recordset(null::${table}, $1) as r) as expected
       full join (select id, to_jsonb(r) as fields from ${table} as r where id > $2 and ($3::text is null or id <= $3)) as actual
         using (id)
       where expected.fields is distinct from actual.fields and id <> all($4) order by id`,
      [
        JSON.stringify([...rows].flatMap(([id, row]) => (row ? [toColumns(id, row)] : []))),
        range.after,
        range.through,
        damaged
      ]
    )
    const differences = [...found, ...damaged.map((id) => ({ id, problem: "unreadable" as const, columns: {} }))]
    return { rows, differences: differences.map((each): Difference => ({ projection: projection.table, ...each })) }
  })

  /** One snapshot for entries and rows, or a live writer would look like a difference. */
  const inSnapshot = <A>(effect: Effect.Effect<A, Unavailable>): Effect.Effect<A, Unavailable> =>
    database.outside(
      database.transaction(Effect.zipRight(database.query("set transaction isolation level repeatable read"), effect))
    )

  /**
   * A writer changes a row in the statement that appends its event, so while we hold the table no event that matters
   * is in flight. Writers queue behind a lock that waits, so we soon give way and ask again.
   */
  const repair = (projection: AnyProjection, range: Range): Effect.Effect<ReadonlyArray<Difference>, Unavailable> =>
    Effect.gen(function* () {
      yield* database.query(
        `set local lock_timeout = '250ms'; lock countersign.${projection.table} in share row exclusive mode`
      )
      const { rows, differences } = yield* compare(projection, range)
      const ids = differences.filter(({ problem }) => problem !== "unreadable").map(({ id }) => id)
      if (ids.length === 0) return differences
      for (const id of ids) {
        const { query, row } = writeRow(projection.table, id, rows.get(id))
        yield* database.query(query.text("$1", "true"), [JSON.stringify([row])])
      }
      const entry = draft({
        ...systemActor(defaultOrganization),
        actionName: "countersign.projection.repaired",
        actionKind: "update",
        targetType: "projection",
        targetId: projection.table,
        summary: `Repaired ${ids.length} of its rows`,
        event: { _tag: "Repaired", rows: ids.length }
      })
      yield* retryOnConflict(journal.commit({ entries: [entry], writes: [] }))
      return differences
    }).pipe(
      inSnapshot,
      Effect.retry({
        while: ({ reason }) => reason === "Contention",
        times: 120,
        schedule: Schedule.spaced("500 millis")
      })
    )

  const known = Effect.as(Effect.provideService(refuseNewerSchema, Database, database), projections)

  const sweep = (repairing: boolean): Stream.Stream<Difference, Unavailable> =>
    Stream.flatMap(Stream.fromIterableEffect(known), (projection) => {
      let checked = 0
      let reportedAt: number | undefined
      return Stream.paginateChunkEffect("", (after) =>
        Effect.gen(function* () {
          const range = yield* database.outside(rangeAfter(projection, after))
          const { rows, differences } = yield* inSnapshot(compare(projection, range))
          const result = repairing && differences.length > 0 ? yield* repair(projection, range) : differences
          checked += rows.size
          const now = yield* Clock.currentTimeMillis
          if (now - (reportedAt ??= now) >= 2000) {
            reportedAt = now
            yield* Effect.logInfo(`Folded ${checked} streams of ${projection.table} so far.`)
          }
          return [Chunk.fromIterable(result), Option.fromNullable(range.through)] as const
        })
      )
    })

  return { check: sweep(false), rebuild: sweep(true) }
})

export const projectionsLayer = (
  projections: ReadonlyArray<Registered>
): Layer.Layer<Projections, never, Database | Journal> => Layer.effect(Projections, make(projections))
