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
import { Database, withTraceparent } from "@countersign/sql"
import type { SpanContext } from "@opentelemetry/api"
import { Cause, Context, Data, Effect, Exit, Schedule } from "effect"
import {
  appendStatement,
  type Change,
  type Circumstances,
  combine,
  insertStatement,
  isPlain
} from "./AppendStatement.js"
import { fromRow } from "./EntryRows.js"
import { joining, type Senders } from "./Joining.js"
import {
  type Found,
  type History,
  type Lookup,
  lookUp,
  type Snapshot,
  streamEnds,
  type Wanted,
  wholeStream
} from "./Lookup.js"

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

type Stamp = Pick<Entry, "id" | "occurredAt">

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

/** A group that did nothing, for a reason that may not hold for all of it, is sent again one by one. */
export const orEachAlone = <A, E extends Refused>(group: Effect.Effect<A, E>): Effect.Effect<A | undefined, E> =>
  Effect.catchAll(group, (error) =>
    error._tag !== "Unavailable" || error.reason === "Statement" || error.reason === "Contention"
      ? Effect.succeed(undefined)
      : Effect.fail(error)
  )

/** An entry without a stamp is a replay, and the replays come in the order of their entries. */
const appendedOf = (entries: ReadonlyArray<Draft>, { stamps, replays }: Stamped): ReadonlyArray<Appended> => {
  const times = new Map(stamps)
  let replayed = 0
  return entries.map((draft) => {
    const occurredAt = times.get(draft.id)
    return occurredAt === undefined
      ? { entry: fromRow(replays?.[replayed++] ?? {}), replayed: true }
      : { entry: { occurredAt, ...draft }, replayed: false }
  })
}

/** An event is never a replay, so the writes of a group of events are all due or none is. */
export const isJoinable = ({ entries, writes }: Change): boolean =>
  entries.length > 0 &&
  entries.every((entry) => entry.stream !== null) &&
  writes.every((write) => typeof write !== "function")

/** Puts entries and jobs in a trace, so that they keep it in a statement that they share with others. */
export const inTraceOf = (span: SpanContext | undefined, change: Change): Change =>
  span === undefined
    ? change
    : {
        entries: change.entries.map((entry) => (entry.traceId === null ? { ...entry, traceId: span.traceId } : entry)),
        writes: change.writes.map((write) => withTraceparent(write, toTraceparent(span))),
        unread: change.unread,
        follows: change.follows
      }

/** So a slow statement delays those behind it by no more than this. */
const longestWaitMillis = 2

/** So all the unhurried reads of a process are ten statements a second, until they fill their groups. */
const lingerMillis = 100

/** For work that is going to wait in any case. Each of its reads is put off a little, to share a statement. */
export class Unhurried extends Context.Reference<Unhurried>()("countersign/Unhurried", { defaultValue: () => false }) {}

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

    /** The change is made only once a connection is free to send it. */
    const send = (make: () => Change, circumstances: Circumstances): Sent =>
      Effect.suspend(() => {
        let entries: Change["entries"] = []
        let plain = false
        const rows = database.preparedLate<Stamp | { outcome: string }>(() => {
          const change = make()
          entries = change.entries
          plain = isPlain(change)
          return plain ? insertStatement(change) : appendStatement(change, circumstances)
        })
        return Effect.flatMap(rows, (answer) => {
          const outcome = plain
            ? { stamps: (answer as ReadonlyArray<Stamp>).map(({ id, occurredAt }) => [id, occurredAt] as const) }
            : answer[0] && (JSON.parse((answer[0] as { outcome: string }).outcome) as Outcome)
          if (outcome === undefined) return Effect.fail(new VersionConflict())
          return "refused" in outcome
            ? Effect.fail(refusalOf(outcome, entries))
            : Effect.succeed(appendedOf(entries, outcome))
        })
      })

    const joinChanges = yield* joining({
      longestWaitMillis,
      alone: (change: Change) => send(() => change, {}),
      together: (take) => {
        let changes: ReadonlyArray<Change> = []
        return send(() => combine(...(changes = take())), { joined: true }).pipe(
          Effect.map((appended) => {
            let at = 0
            return changes.map(({ entries }) => appended.slice(at, (at += entries.length)))
          }),
          orEachAlone,
          database.outside
        )
      }
    })

    const route = (change: Change): Sent =>
      Effect.flatMap(database.inTransaction, (inTransaction) => {
        if (inTransaction) return send(() => change, {})
        // Apart, so that a plain entry never waits for a projection's table, which a repair locks.
        if (change.entries.length === 1 && change.writes.length === 0) return joinChanges(change, "entries")
        return isJoinable(change) ? joinChanges(change, "events") : send(() => change, {})
      })

    /** One statement, all or nothing. A refusal leaves the surrounding transaction usable. */
    const append = (change: Change): Sent =>
      timeAppend(
        Effect.flatMap(currentTrace, (span) => route(inTraceOf(span, change))),
        labelsOf
      )

    /** Appends events. No key or amendment of theirs can be refused. */
    const commit = (
      ...changes: ReadonlyArray<Change>
    ): Effect.Effect<ReadonlyArray<Appended>, VersionConflict | Unavailable> =>
      Effect.catchAll(append(combine(...changes)), (error) =>
        error._tag === "IdempotencyConflict" || error._tag === "InvalidInput" ? Effect.die(error) : Effect.fail(error)
      )

    const loadAlone = (wanted: ReadonlyArray<Wanted>): Effect.Effect<Snapshot, Unavailable> => {
      const { text, values, snapshotOf } = lookUp(wanted)
      return Effect.map(database.prepared<Found>(text, values), ([row]) => snapshotOf(row as Found))
    }

    const loads: Senders<ReadonlyArray<Wanted>, Snapshot, Unavailable> = {
      alone: loadAlone,
      together: (take) => {
        const all = take()
        return loadAlone(all.flat()).pipe(
          Effect.map((snapshot) => all.map(() => snapshot)),
          orEachAlone,
          database.outside
        )
      }
    }
    const joinLoads = yield* joining({ longestWaitMillis, ...loads })
    const gatherLoads = yield* joining({ longestWaitMillis: lingerMillis, lingers: true, ...loads })

    /** One statement, which starts after this call does. */
    const load = (wanted: ReadonlyArray<Wanted>): Effect.Effect<Snapshot, Unavailable> =>
      Effect.flatMap(database.inTransaction, (inTransaction) =>
        inTransaction
          ? loadAlone(wanted)
          : Effect.flatMap(Unhurried, (unhurried) => (unhurried ? gatherLoads : joinLoads)(wanted))
      )

    const find = <A>(lookup: Lookup<A>, key: string): Effect.Effect<A, Unavailable> =>
      Effect.map(load([[lookup, key]]), (snapshot) => snapshot.get(lookup, key))

    const read = (stream: string): Effect.Effect<History, Unavailable> => find(wholeStream, stream)

    /** The first and the last entry of each stream. */
    const ends = (streams: ReadonlyArray<string>): Effect.Effect<(stream: string) => History, Unavailable> =>
      Effect.map(
        load(streams.map((stream) => [streamEnds, stream])),
        (snapshot) => (stream) => snapshot.get(streamEnds, stream)
      )

    return { append, commit, load, find, read, ends }
  })
}) {}
