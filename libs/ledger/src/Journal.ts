import {
  currentTrace,
  type Draft,
  type Entry,
  failureLabel,
  IdempotencyConflict,
  InvalidInput,
  timed,
  type Timestamp,
  toTraceparent,
  Unavailable
} from "@countersign/model"
import { Database, parameters, type Write } from "@countersign/sql"
import { Cause, Data, Effect, Exit, Schedule } from "effect"
import { entryColumns, fromRow, toRow } from "./EntryRows.js"
import { groupCommit } from "./GroupCommit.js"

export interface Appended {
  readonly entry: Entry
  /** True when the idempotency key had been used for the same content, and `entry` is that first one. */
  readonly replayed: boolean
}

/** Entries, with the projection rows, payloads and jobs that must be written if and only if they are. */
export interface Change {
  readonly entries: ReadonlyArray<Draft>
  readonly writes: ReadonlyArray<Write>
}

export const combine = (...changes: ReadonlyArray<Change>): Change => ({
  entries: changes.flatMap((change) => change.entries),
  writes: changes.flatMap((change) => change.writes)
})

/** Another writer appended to a stream after we read it. Nothing was written. */
export class VersionConflict extends Data.TaggedError("VersionConflict") {}

const contention = (message: string): Unavailable => new Unavailable({ reason: "Contention", message })

/** Retries from the read: the writer that beat us may have changed the answer. */
export const retryOnConflict = <A, E, R>(
  attempt: Effect.Effect<A, E | VersionConflict, R>
): Effect.Effect<A, Exclude<E, VersionConflict> | Unavailable, R> =>
  attempt.pipe(
    Effect.retry({
      while: (error) => error instanceof VersionConflict,
      schedule: Schedule.intersect(Schedule.jittered(Schedule.linear("1 millis")), Schedule.recurs(60))
    }),
    Effect.mapError((error) =>
      error instanceof VersionConflict
        ? contention("Too many callers are changing the same thing at once. Try again.")
        : (error as Exclude<E, VersionConflict>)
    )
  )

export interface History {
  /** The database's clock, which every process shares. */
  readonly now: Timestamp
  readonly entries: ReadonlyArray<Entry>
}

type Outcome =
  | { readonly stamps: Readonly<Record<string, Timestamp>>; readonly replays?: ReadonlyArray<Record<string, unknown>> }
  | { readonly refused: "idempotency" | "amendment" | "version" | "contention"; readonly id?: string }

const isGuarded = (entry: Draft): boolean =>
  entry.idempotencyKey !== null || entry.stream !== null || entry.amendsActionId !== null

type Statement = readonly [text: string, values: ReadonlyArray<unknown>]

const statementFor = ({ entries, writes }: Change, traceparent?: string): Statement => {
  const { bind, values } = parameters()
  const append = `countersign.append(${bind(JSON.stringify(entries.map(toRow)))}, ${bind(entries.some(isGuarded))})`
  if (writes.length === 0) return [`select ${append} as outcome`, values]
  // A refusal has no stamps, and a replay has none for the entry that it repeats.
  const appended = "(select outcome -> 'stamps' <> '{}' from appended)"
  const text = `with appended as materialized (select ${append} as outcome),
    ${writes.map((write, at) => `w${at} as materialized (${write(bind, appended, traceparent)})`).join(",\n")}
    select outcome, ${writes.map((_, at) => `(select count(*) from w${at})`).join(" + ")} as written from appended`
  return [text, values]
}

/** Strangers must not wait for the transaction that holds one member's key: it may itself be waiting for them. */
const groupStatementFor = (entries: ReadonlyArray<Draft>): Statement => {
  const [text, values] = statementFor({ entries, writes: [] })
  return [entries.some(isGuarded) ? `${text} from set_config('lock_timeout', '20ms', true)` : text, values]
}

type Refused = IdempotencyConflict | InvalidInput | Unavailable | VersionConflict

const refusalOf = (outcome: Extract<Outcome, { refused: string }>, entries: ReadonlyArray<Draft>): Refused => {
  const index = entries.findIndex((entry) => entry.id === outcome.id)
  switch (outcome.refused) {
    case "version":
      return new VersionConflict()
    case "contention":
      return contention("Another transaction took the same key first. Run this transaction again.")
    case "idempotency":
      return new IdempotencyConflict({ index, message: "idempotencyKey was already used for different content." })
    case "amendment": {
      const message = "amendsActionId names no entry in this organization."
      return new InvalidInput({ index, field: "amendsActionId", message })
    }
  }
}

/** Whether a group wrote nothing, for a reason that may not hold for all of it. */
const mayBeOneMembers = (error: Refused): boolean =>
  error._tag !== "Unavailable" || error.reason === "Statement" || error.reason === "Contention"

const withTraceId = ({ entries, writes }: Change, traceId: string): Change => ({
  entries: entries.map((entry) => (entry.traceId === null ? { ...entry, traceId } : entry)),
  writes
})

const timeAppend = timed("countersign.append.duration", "One append statement, with its wait for a connection.")

const labelsOf = (exit: Exit.Exit<unknown, Refused>): { outcome: string } => ({
  outcome: Exit.isSuccess(exit)
    ? "succeeded"
    : failureLabel(Cause.map(exit.cause, (error) => ("code" in error ? error : { code: "VERSION_CONFLICT" })))
})

/** The ledger as Countersign's own services see it. It trusts its callers, and so is never exported. */
export class Journal extends Effect.Service<Journal>()("countersign/Journal", {
  scoped: Effect.gen(function* () {
    const database = yield* Database

    const send = (
      entries: ReadonlyArray<Draft>,
      statement: Statement
    ): Effect.Effect<ReadonlyArray<Appended>, Refused> =>
      Effect.flatMap(database.prepared<{ outcome: Outcome }>(...statement), (rows) => {
        const { outcome } = rows[0] as { outcome: Outcome }
        if ("refused" in outcome) return Effect.fail(refusalOf(outcome, entries))
        let replays = 0
        return Effect.succeed(
          entries.map((draft): Appended => {
            const occurredAt = outcome.stamps[draft.id]
            return occurredAt === undefined
              ? { entry: fromRow(outcome.replays?.[replays++] ?? {}), replayed: true }
              : { entry: { ...draft, occurredAt }, replayed: false }
          })
        )
      })

    const sendJoined = yield* groupCommit({
      alone: (entry: Draft) => send([entry], statementFor({ entries: [entry], writes: [] })),
      together: (entries) =>
        send(entries, groupStatementFor(entries)).pipe(
          Effect.map((appended) => appended.map((each) => [each])),
          Effect.catchAll((error) => (mayBeOneMembers(error) ? Effect.succeed(undefined) : Effect.fail(error))),
          database.outside
        )
    })

    const route = (change: Change, traceparent?: string): Effect.Effect<ReadonlyArray<Appended>, Refused> =>
      Effect.flatMap(database.inTransaction, (inTransaction) =>
        inTransaction || change.entries.length !== 1 || change.writes.length > 0
          ? send(change.entries, statementFor(change, traceparent))
          : sendJoined(change.entries[0] as Draft)
      )

    /** One statement, all or nothing. A refusal leaves the surrounding transaction usable. */
    const append = (change: Change): Effect.Effect<ReadonlyArray<Appended>, Refused> =>
      timeAppend(
        Effect.flatMap(currentTrace, (span) =>
          span ? route(withTraceId(change, span.traceId), toTraceparent(span)) : route(change)
        ),
        labelsOf
      )

    /** Appends events, which have no idempotency key or amendment of their own to be refused for. */
    const commit = (...changes: ReadonlyArray<Change>): Effect.Effect<void, VersionConflict | Unavailable> =>
      append(combine(...changes)).pipe(
        Effect.catchTags({ IdempotencyConflict: Effect.die, InvalidInput: Effect.die }),
        Effect.asVoid
      )

    /** The clock is joined in, so that it arrives even when there are no entries. */
    const history = (source: string, values: ReadonlyArray<unknown>): Effect.Effect<History, Unavailable> =>
      database
        .prepared<Entry & { now: Timestamp }>(
          `select clock.now, ${entryColumns}
           from (select countersign.rfc3339(clock_timestamp()) as now) as clock left join (${source}) as e on true
           order by e.stream_version`,
          values
        )
        .pipe(
          Effect.map((rows) => ({
            now: rows[0]?.now as Timestamp,
            entries: rows.filter((row) => row.stream !== null).map(({ now, ...entry }) => entry)
          }))
        )

    /** The entries of the stream that the SQL expression `stream` names. */
    const readWhere = (stream: string, values: ReadonlyArray<unknown>): Effect.Effect<History, Unavailable> =>
      history(`select * from countersign.entries where stream = (${stream})`, values)

    const read = (stream: string): Effect.Effect<History, Unavailable> => readWhere("$1", [stream])

    /** The first and the last entry of each stream, for streams whose state follows from those two however long they grow. */
    const ends = (streams: ReadonlyArray<string>): Effect.Effect<(stream: string) => History, Unavailable> =>
      history(
        `select ends.* from unnest($1::text[]) as wanted (stream) cross join lateral (
           (select * from countersign.entries where stream = wanted.stream and stream_version = 1)
           union all
           (select * from countersign.entries where stream = wanted.stream and stream_version > 1
            order by stream_version desc limit 1)
         ) as ends`,
        [streams]
      ).pipe(
        Effect.map(({ now, entries }) => (stream) => ({
          now,
          entries: entries.filter((entry) => entry.stream === stream)
        }))
      )

    return { append, commit, read, readWhere, ends }
  })
}) {}
