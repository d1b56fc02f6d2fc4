import {
  type Actor,
  admitEntry,
  type AuthorizationDenied,
  authorOf,
  Cursor,
  decoder,
  defaultOrganization,
  type Draft,
  encodeCursor,
  type Entry,
  type EntryInput,
  Identifier,
  importedId,
  type InvalidInput,
  isUuid,
  maybe,
  NotFound,
  type Page,
  pageFields,
  type RequestContext,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database, type Queryable } from "@countersign/sql"
import { Context, Effect, Either, identity, Layer, Schema, Stream } from "effect"
import type { Change } from "./AppendStatement.js"
import { attach, type Attachment, Attachments } from "./Attachments.js"
import { type AppendError, batchRows, locate, toBatches } from "./Batches.js"
import { Callers } from "./Callers.js"
import { entryColumns } from "./EntryRows.js"
import { EntryFilter } from "./Filter.js"
import { type Appended, Journal } from "./Journal.js"
import { findPage } from "./Pages.js"
import { positionOf, tail } from "./Tail.js"

const cursor = maybe(Cursor(isUuid))

export const EntryQuery = Schema.Struct({ ...EntryFilter.fields, ...pageFields, cursor })
export type EntryQuery = typeof EntryQuery.Encoded

const TimelineQuery = Schema.Struct({ ...EntryQuery.fields, targetType: Identifier, targetId: Identifier })
export type TimelineQuery = typeof TimelineQuery.Encoded

const EntryKey = Schema.Struct({ id: Identifier, organizationId: maybe(Identifier) })

const TailOptions = Schema.Struct({
  /** Start after this cursor, from `cursorOf` or a page. The default is the first entry. */
  after: cursor,
  /** Unlike a list, a tail covers every organization unless the filter names one. */
  filter: maybe(EntryFilter),
  /** Wait for more entries, rather than end with those that were committed at the start. */
  follow: maybe(Schema.Boolean)
})
export type TailOptions = typeof TailOptions.Encoded

export interface AppendOptions {
  /** A `pg` client inside the caller's own transaction. Inside `sql.withTransaction` it is not needed. */
  readonly client?: Queryable | undefined
}

export interface AppendOneOptions extends AppendOptions {
  /** At most 8. Each becomes one of the entry's `payloads`. */
  readonly attachments?: ReadonlyArray<Attachment> | undefined
}

export interface InOrganization {
  /** The default is `default`. */
  readonly organizationId?: string | null | undefined
}

export const cursorOf = (entry: Entry): string => encodeCursor(positionOf(entry))

type ReadError = InvalidInput | Unavailable

export interface LedgerStoreService {
  /** One SQL statement. Inside a transaction, the entry commits or rolls back with it. */
  readonly append: (entry: EntryInput, options?: AppendOneOptions) => Effect.Effect<Appended, AppendError>
  /** Appends in the name of a request's principal. The entry itself has no say in who that is. */
  readonly appendAs: (
    context: RequestContext,
    entry: Omit<EntryInput, keyof Actor>,
    options?: AppendOneOptions
  ) => Effect.Effect<Appended, AppendError | AuthorizationDenied>
  /** All or none, in order. An error's `index` says which entry it is about. */
  readonly appendMany: (
    entries: ReadonlyArray<EntryInput>,
    options?: AppendOptions
  ) => Effect.Effect<ReadonlyArray<Appended>, AppendError>
  /** An imported entry is also found by its old id. */
  readonly get: (id: string, options?: InOrganization) => Effect.Effect<Entry, NotFound | ReadError>
  readonly list: (query?: EntryQuery) => Effect.Effect<Page<Entry>, ReadError>
  /** What happened to exactly one target. */
  readonly timeline: (query: TimelineQuery) => Effect.Effect<Page<Entry>, ReadError>
  /** Every committed entry, oldest first, with none skipped however late its transaction commits. */
  readonly tail: (options?: TailOptions) => Stream.Stream<Entry, ReadError>
}

const decodeQuery = decoder(EntryQuery, "query")
const decodeTimeline = decoder(TimelineQuery, "query")
const decodeKey = decoder(EntryKey, "query")
const decodeTail = decoder(TailOptions, "options")

/** Checks the arguments of a look-up by id, and gives the organization that it is confined to. */
export const organizationOf = (id: string, options: InOrganization | undefined): Either.Either<string, InvalidInput> =>
  Either.map(decodeKey({ id, ...options }), ({ organizationId }) => organizationId ?? defaultOrganization)

const decodeArray = decoder(Schema.Array(Schema.Unknown), "entries")

const make = Effect.gen(function* () {
  const database = yield* Database
  const journal = yield* Journal
  const callers = yield* Callers
  const store = yield* Attachments

  const on = (options: AppendOptions | undefined): (<A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E>) =>
    options?.client === undefined ? identity : database.join(options.client)

  const write = (
    entries: ReadonlyArray<Draft>,
    writes: Change["writes"] = []
  ): Effect.Effect<ReadonlyArray<Appended>, AppendError> =>
    Effect.catchTag(journal.append({ entries, writes }), "VersionConflict", Effect.die)

  const appendOne = <E>(
    admitted: Effect.Effect<Draft, E>,
    options: AppendOneOptions | undefined
  ): Effect.Effect<Appended, E | AppendError> =>
    admitted.pipe(
      Effect.flatMap((entry) =>
        options?.attachments
          ? Effect.flatMap(attach(store, entry, options.attachments), (change) => write(change.entries, change.writes))
          : write([entry])
      ),
      Effect.map(([appended]) => appended as Appended),
      on(options),
      traced("LedgerStore.append")
    )

  const appendMany: LedgerStoreService["appendMany"] = (inputs, options) =>
    Effect.gen(function* () {
      const at = (offset: number) => locate(offset, (index) => `entries[${index}]`)
      const entries = yield* Either.all(
        (yield* decodeArray(inputs)).map((input, index) => Either.mapLeft(admitEntry(input), at(index)))
      )
      const all = Effect.forEach(toBatches(entries), (batch, n) => Effect.mapError(write(batch), at(n * batchRows)))
      return (yield* entries.length > batchRows ? database.transaction(all) : all).flat()
    }).pipe(on(options), traced("LedgerStore.appendMany"))

  const page = ({ cursor, limit, order, ...filter }: typeof EntryQuery.Type): Effect.Effect<Page<Entry>, Unavailable> =>
    Effect.flatMap(database.reader, (reader) =>
      findPage(
        reader,
        { ...filter, organizationId: filter.organizationId ?? defaultOrganization },
        { cursor, limit, order }
      )
    )

  const get: LedgerStoreService["get"] = (id, options) =>
    Effect.gen(function* () {
      const organizationId = yield* organizationOf(id, options)
      // As text, since recording a reversal reads it on a joined client.
      const [found] = yield* database.prepared<{ entry: string }>(
        `select row_to_json(entry)::text as entry from (select ${entryColumns} from countersign.entries as e where e.id in ($1, $2) and e.organization_id = $3
         order by e.id = $1 desc limit 1) as entry`,
        [isUuid(id) ? id : null, importedId(id), organizationId]
      )
      return found
        ? (JSON.parse(found.entry) as Entry)
        : yield* new NotFound({ message: `There is no entry ${id} in this organization.` })
    }).pipe(traced("LedgerStore.get"))

  return LedgerStore.of({
    append: (entry, options) =>
      appendOne(
        Effect.suspend(() => admitEntry(entry)),
        options
      ),
    appendAs: (context, input, options) =>
      appendOne(
        Effect.flatMap(callers.admit(context), (caller) =>
          Either.map(admitEntry({ ...input, ...caller.actor }), (entry) => ({ ...entry, ...authorOf(caller) }))
        ),
        options
      ),
    appendMany,
    get,
    list: (query = {}) => Effect.flatMap(decodeQuery(query), page).pipe(traced("LedgerStore.list")),
    timeline: (query) => Effect.flatMap(decodeTimeline(query), page).pipe(traced("LedgerStore.timeline")),
    tail: (options = {}) =>
      Stream.flatMap(decodeTail(options), ({ after, filter, follow }) =>
        tail(database, { after: after ?? undefined, filter: filter ?? {}, until: follow ? "stopped" : "present" })
      )
  })
})

/** The append-only record. Reads are confined to one organization. */
export class LedgerStore extends Context.Tag("countersign/LedgerStore")<LedgerStore, LedgerStoreService>() {}

export const ledgerStoreLayer: Layer.Layer<LedgerStore, never, Database | Journal | Callers | Attachments> =
  Layer.effect(LedgerStore, make)
