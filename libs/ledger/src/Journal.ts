import {
  currentTrace,
  type Draft,
  type Entry,
  failureLabel,
  IdempotencyConflict,
  InvalidInput,
  retry,
  timed,
  type Timestamp,
  toTraceparent,
  Unavailable
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Cause, Data, Effect, Exit, Schedule } from "effect"
import {
  appendStatement,
  type Change,
  type Circumstances,
  combine,
  insertStatement,
  isPlain
} from "./AppendStatement.js"
import { entryColumns, fromRow } from "./EntryRows.js"
import { groupCommit } from "./GroupCommit.js"

export interface Appended {
  readonly entry: Entry
  /** True when the idempotency key had been used for the same content, and `entry` is that first one. */
  readonly replayed: boolean
}

/** Another writer appended to a stream after we read it. Nothing was written. */
export class VersionConflict extends Data.TaggedError("VersionConflict") {}

const contention = (message: string): Unavailable => new Unavailable({ reason: "Contention", message })

const onConflict = {
  while: (error: unknown) => error instanceof VersionConflict,
  schedule: Schedule.intersect(Schedule.jittered(Schedule.linear("1 millis")), Schedule.recurs(60))
}

/** Retries from the read: the writer that beat us may have changed the answer. */
export const retryOnConflict = <A, E, R>(
  attempt: Effect.Effect<A, E | VersionConflict, R>
): Effect.Effect<A, Exclude<E, VersionConflict> | Unavailable, R> =>
  retry(attempt, onConflict).pipe(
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

interface Stamped {
  readonly stamps: ReadonlyArray<readonly [id: string, occurredAt: Timestamp]>
  readonly replays?: ReadonlyArray<Record<string, unknown>>
}

type Outcome =
  Stamped | { readonly refused: "idempotency" | "amendment" | "version" | "contention"; readonly id?: string }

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

/** An entry without a stamp is a replay, and the replays come in the order of their entries. */
const appendedOf = (entries: ReadonlyArray<Draft>, { stamps, replays }: Stamped): ReadonlyArray<Appended> => {
  const times = new Map(stamps)
  let replayed = 0
  return entries.map((draft) => {
    const occurredAt = times.get(draft.id)
    return occurredAt === undefined
      ? { entry: fromRow(replays?.[replayed++] ?? {}), replayed: true }
      : { entry: { ...draft, occurredAt }, replayed: false }
  })
}

const predecessorGone = (): Unavailable =>
  new Unavailable({
    reason: "Transaction",
    message: "The command's claim is gone: a handler must not roll back the transaction that it is given."
  })

/** An event is never a replay, so the writes of a group of events are all due or none is. */
const isJoinableEvent = ({ entries, writes }: Change): boolean =>
  entries.length > 0 &&
  entries.every((entry) => entry.stream !== null) &&
  writes.every((write) => typeof write !== "function")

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

    type Sent = Effect.Effect<ReadonlyArray<Appended>, Refused>

    const insert = (change: Change): Sent =>
      Effect.map(database.prepared<Pick<Entry, "id" | "occurredAt">>(...insertStatement(change)), (rows) =>
        appendedOf(change.entries, { stamps: rows.map(({ id, occurredAt }) => [id, occurredAt]) })
      )

    const send = (change: Change, circumstances: Circumstances): Sent => {
      if (isPlain(change) && circumstances.after === undefined) return insert(change)
      const rows = database.prepared<{ outcome: Outcome }>(...appendStatement(change, circumstances))
      return Effect.flatMap(rows, ([row]) => {
        if (row === undefined) return Effect.fail(predecessorGone())
        return "refused" in row.outcome
          ? Effect.fail(refusalOf(row.outcome, change.entries))
          : Effect.succeed(appendedOf(change.entries, row.outcome))
      })
    }

    const joining = groupCommit({
      alone: (change: Change) => send(change, {}),
      together: (changes) =>
        send(combine(...changes), { joined: true }).pipe(
          Effect.map((appended) => {
            let at = 0
            return changes.map(({ entries }) => appended.slice(at, (at += entries.length)))
          }),
          Effect.catchAll((error) => (mayBeOneMembers(error) ? Effect.succeed(undefined) : Effect.fail(error))),
          database.outside
        )
    })
    // Apart, so that a plain entry never waits for a projection's table, which a repair locks.
    const [joinEntry, joinEvents] = [yield* joining, yield* joining]

    const route = (change: Change, circumstances: Circumstances): Sent =>
      Effect.flatMap(database.inTransaction, (inTransaction) => {
        if (inTransaction || circumstances.after !== undefined) return send(change, circumstances)
        if (change.entries.length === 1 && change.writes.length === 0) return joinEntry(change)
        return isJoinableEvent(change) ? joinEvents(change) : send(change, circumstances)
      })

    /** One statement, all or nothing. A refusal leaves the surrounding transaction usable. */
    const append = (change: Change, after?: string): Sent =>
      timeAppend(
        Effect.flatMap(currentTrace, (span) =>
          route(span ? withTraceId(change, span.traceId) : change, { after, traceparent: span && toTraceparent(span) })
        ),
        labelsOf
      )

    /** Appends events, if the entry `after` is there. No key or amendment of theirs can be refused. */
    const commitAfter = (
      after: string | undefined,
      change: Change
    ): Effect.Effect<void, VersionConflict | Unavailable> =>
      Effect.matchEffect(append(change, after), {
        onSuccess: () => Effect.void,
        onFailure: (error) =>
          error._tag === "IdempotencyConflict" || error._tag === "InvalidInput" ? Effect.die(error) : Effect.fail(error)
      })

    const commit = (...changes: ReadonlyArray<Change>): Effect.Effect<void, VersionConflict | Unavailable> =>
      commitAfter(undefined, combine(...changes))

    /** As one JSON value: for a few entries, describing their many columns costs `pg` more than reading them. */
    const history = (source: string, values: ReadonlyArray<unknown>): Effect.Effect<History, Unavailable> =>
      Effect.map(
        database.prepared<History>(
          `select countersign.rfc3339(clock_timestamp()) as now,
             coalesce(json_agg(entry order by entry."streamVersion"), '[]') as entries
           from (select ${entryColumns} from (${source}) as e) as entry`,
          values
        ),
        ([row]) => row as History
      )

    /** The entries of the stream that the SQL expression `stream` names. */
    const readWhere = (stream: string, values: ReadonlyArray<unknown>): Effect.Effect<History, Unavailable> =>
      history(`select * from countersign.entries where stream = (${stream})`, values)

    const read = (stream: string): Effect.Effect<History, Unavailable> => readWhere("$1", [stream])

    /** The first and the last entry of each stream, for streams whose state follows from those two however long they grow. */
    const ends = (streams: ReadonlyArray<string>): Effect.Effect<(stream: string) => History, Unavailable> =>
      // A planner that can count the array thinks a new plan worth making every time, at ten times the query's cost.
      history(
        `select ends.* from unnest((select $1::text[])) as wanted (stream) cross join lateral (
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

    return { append, commit, commitAfter, read, readWhere, ends }
  })
}) {}
