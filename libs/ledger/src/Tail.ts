import type { Entry, Position, Timestamp, Unavailable } from "@countersign/model"
import { type DatabaseService, parameters } from "@countersign/sql"
import { Chunk, Clock, Duration, Effect, Option, Stream } from "effect"
import { entryColumns } from "./EntryRows.js"
import { type EntryFilter, matching } from "./Filter.js"

export const positionOf = (entry: Entry): Position => ({ time: entry.occurredAt, id: entry.id })

const beforeEveryId = "00000000-0000-0000-0000-000000000000"
const start: Position = { time: "0001-01-01T00:00:00.000000Z", id: beforeEveryId }

const batchRows = 1000
const pollInterval = Duration.millis(200)
/** How long a tail that does not follow waits for an open writer before it ends. */
const patience = Duration.seconds(3)

export interface TailRequest {
  readonly after: Position | undefined
  readonly filter: typeof EntryFilter.Type
  readonly follow: boolean
}

/** Entries in `(occurred_at, id)` order, a batch to a chunk, with none skipped. `countersign.horizon` says why. */
export const tail = (database: DatabaseService, request: TailRequest): Stream.Stream<Entry, Unavailable> =>
  Stream.suspend(() => {
    let position = request.after ?? start
    /** Entries before this time are all visible, and some may be unread. */
    let horizon: Timestamp | undefined
    /** Where a tail that does not follow stops, and when it gives up getting there. */
    let end: { readonly time: Timestamp; readonly giveUpAt: number } | undefined

    // Moving the horizon is a write, so an idle tail looks first.
    const anythingUnread = Effect.suspend(() =>
      database.query(
        `select from countersign.entries where (occurred_at, id) > ($1, $2) and occurred_at < $3
         order by occurred_at, id limit 1`,
        [position.time, position.id, end?.time ?? "infinity"]
      )
    ).pipe(Effect.map((rows) => rows.length > 0))

    const readBefore = (time: Timestamp): Effect.Effect<ReadonlyArray<Entry>, Unavailable> => {
      const { bind, values } = parameters()
      return database.query<Entry>(
        `select ${entryColumns} from countersign.entries as e
         where (e.occurred_at, e.id) > (${bind(position.time)}, ${bind(position.id)}) and e.occurred_at < ${bind(time)}
           and ${matching(bind, request.filter)}
         order by e.occurred_at, e.id limit ${batchRows}`,
        values
      )
    }

    /** The next batch, or none when the tail is over. */
    const next = Effect.gen(function* () {
      while (true) {
        if (horizon !== undefined) {
          const entries = yield* readBefore(horizon)
          const last = entries[batchRows - 1]
          position = last === undefined ? { time: horizon, id: beforeEveryId } : positionOf(last)
          if (last === undefined) horizon = undefined
          if (entries.length > 0) return Option.some(entries)
        }

        if (yield* anythingUnread) {
          const found = yield* database.one<{ horizon: Timestamp; present: Timestamp }>(
            `select countersign.rfc3339(horizon) as horizon, countersign.rfc3339(present) as present
             from countersign.horizon()`
          )
          const now = yield* Clock.currentTimeMillis
          if (!request.follow) end ??= { time: found.present, giveUpAt: now + Duration.toMillis(patience) }
          const bound = end !== undefined && end.time < found.horizon ? end.time : found.horizon
          if (bound > position.time) {
            horizon = bound
            continue
          }
          if (end !== undefined && now >= end.giveUpAt) {
            yield* Effect.logWarning(
              `Stopped early: a transaction that began at ${found.horizon} has appended and is still open. ` +
                "Later entries wait for it, so that none is skipped."
            )
            return Option.none()
          }
        } else if (!request.follow) {
          return Option.none()
        }
        yield* Effect.sleep(pollInterval)
      }
    })

    // A caller's transaction could hold a snapshot from before the horizon.
    return Stream.repeatEffectChunkOption(
      database.outside(next).pipe(
        Effect.mapError(Option.some),
        Effect.flatMap(
          Option.match({
            onNone: () => Effect.fail(Option.none()),
            onSome: (batch) => Effect.succeed(Chunk.unsafeFromArray(batch))
          })
        )
      )
    )
  })
