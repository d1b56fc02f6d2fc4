import { type Entry, type Position, type Timestamp, Unavailable } from "@countersign/model"
import { admitted, type DatabaseService, parameters } from "@countersign/sql"
import { Chunk, Clock, Duration, Effect, type Fiber, Option, Stream } from "effect"
import { entryColumns, fromValues } from "./EntryRows.js"
import { type EntryFilter, matching } from "./Filter.js"

export const positionOf = (entry: Entry): Position => ({ time: entry.occurredAt, id: entry.id })

const beforeEveryId = "00000000-0000-0000-0000-000000000000"
export const start: Position = { time: "0001-01-01T00:00:00.000000Z", id: beforeEveryId }

const batchRows = 1000
const pollInterval = Duration.millis(200)
/** How long a tail that does not follow waits for an open writer before it ends. */
const patience = Duration.seconds(3)

/** SQL for what changes with a restart, a failover and a restore. */
const serverId = "countersign.server_id()::text"

interface Sighting {
  readonly server: string
  readonly newest: Position | null
}

/** The last sight of the newest entry. Idle tails share it, so that a hundred of them ask no more often than one. */
const sightings = new WeakMap<DatabaseService, { askedAt: number; last: Sighting | undefined }>()

const sight = (database: DatabaseService): Effect.Effect<Sighting | undefined, Unavailable> =>
  Effect.gen(function* () {
    const shared = sightings.get(database) ?? { askedAt: -Infinity, last: undefined }
    sightings.set(database, shared)
    const now = performance.now()
    if (now - shared.askedAt >= Duration.toMillis(pollInterval) / 2) {
      shared.askedAt = now
      const [found] = yield* database.prepared<Sighting>(
        `select ${serverId} as server, (
           select json_build_object('time', countersign.rfc3339(occurred_at), 'id', id) from countersign.entries
           order by occurred_at desc, id desc limit 1
         ) as newest`
      )
      shared.last = found
    }
    return shared.last
  })

/** SQL for whether `($1, $2)` is a place that this ledger has had: an entry's, or a time with no entry. */
const isKnown = `($2::uuid = '${beforeEveryId}' or exists (select from countersign.entries where id = $2 and occurred_at = $1))`

/** False for the place of an entry that a failover or a restore has lost. */
export const hasPosition = (database: DatabaseService, { time, id }: Position): Effect.Effect<boolean, Unavailable> =>
  Effect.map(database.one<{ known: boolean }>(`select ${isKnown} as known`, [time, id]), ({ known }) => known)

const rewound = ({ id }: Position): Unavailable =>
  new Unavailable({
    reason: "Rewound",
    message:
      `This reader stands at entry ${id}, which the ledger does not have: a failover or a restore has lost it. ` +
      "Newer entries may lie before that place, so resume from one that the ledger still has, as a checkpoint does."
  })

export interface TailRequest {
  readonly after: Position | undefined
  readonly filter: typeof EntryFilter.Type
  /**
   * `stopped` follows for good. `present` ends with what was committed at the start, and waits a little for open
   * writers. `horizon` waits for no one. `before` is for a time that some horizon is known to have passed.
   */
  readonly until: "stopped" | "present" | "horizon" | { readonly before: Timestamp }
}

/**
 * Entries in `(occurred_at, id)` order, a batch to a chunk, with none skipped. `countersign.horizon` says why. A horizon
 * holds only on the server that gave it, so on another the tail goes back to its last entry, and fails if that is lost.
 */
export const tail = (database: DatabaseService, request: TailRequest): Stream.Stream<Entry, Unavailable> =>
  Stream.unwrapScopedWith((scope) =>
    Effect.sync(() => {
      const { until } = request
      const follow = until === "stopped"
      /** The last entry that was read. `position` can be past it, on the word of one server. */
      let reached = request.after ?? start
      let position = reached
      let server: string | undefined
      /** Entries before this time are all visible, and some may be unread. */
      let horizon = typeof until === "object" ? until.before : undefined
      /** Where a tail that does not follow stops, and when it gives up getting there. */
      let end: { readonly time: Timestamp; readonly giveUpAt: number } | undefined

      // Moving the horizon is a write, so an idle tail looks first.
      const anythingUnread: Effect.Effect<boolean, Unavailable> = Effect.gen(function* () {
        const found = yield* database.one<{ server: string; known: boolean; unread: boolean }>(
          `select ${serverId} as server, ${isKnown} as known, (
             select true from countersign.entries where (occurred_at, id) > ($3, $4) and occurred_at < $5
             order by occurred_at, id limit 1
           ) is not null as unread`,
          [reached.time, reached.id, position.time, position.id, end?.time ?? "infinity"]
        )
        if (!found.known) return yield* rewound(reached)
        const moved = server !== undefined && server !== found.server
        server = found.server
        if (!moved) return found.unread
        position = reached
        return yield* anythingUnread
      })

      // Every tail wakes at the same tick, so that one look serves them all.
      const untilNews = Effect.gen(function* () {
        const tick = Duration.toMillis(pollInterval)
        while (true) {
          yield* Effect.sleep(tick - (performance.now() % tick) + 1)
          const { server: current = server, newest } = (yield* sight(database)) ?? {}
          if (current !== server) return
          if (newest && (newest.time === position.time ? newest.id > position.id : newest.time > position.time)) return
        }
      })

      const readBefore = (time: Timestamp): Effect.Effect<ReadonlyArray<Entry>, Unavailable> => {
        const { bind, values } = parameters()
        const rows = database.arrays(
          `select ${entryColumns} from countersign.entries as e
         where (e.occurred_at, e.id) > (${bind(position.time)}, ${bind(position.id)}) and e.occurred_at < ${bind(time)}
           and ${admitted} and ${matching(bind, request.filter)} ${server === undefined ? "" : `and ${serverId} = ${bind(server)}`}
         order by e.occurred_at, e.id limit ${batchRows}`,
          values
        )
        return Effect.map(rows, (found) => found.map(fromValues))
      }

      /** The next batch, or none when the tail is over. */
      const next = Effect.gen(function* () {
        while (true) {
          if (horizon !== undefined) {
            const entries = yield* readBefore(horizon)
            const last = entries[batchRows - 1]
            position = last === undefined ? { time: horizon, id: beforeEveryId } : positionOf(last)
            if (last === undefined) horizon = undefined
            if (entries.length > 0) {
              reached = positionOf(entries.at(-1) as Entry)
              return Option.some(entries)
            }
          }

          if (typeof until === "object" || (until === "horizon" && end !== undefined)) return Option.none()
          if (yield* anythingUnread) {
            const found = yield* database.one<{ horizon: Timestamp; present: Timestamp }>(
              `select countersign.rfc3339(horizon) as horizon, countersign.rfc3339(present) as present
             from countersign.horizon()`
            )
            const now = yield* Clock.currentTimeMillis
            if (!follow) end ??= { time: found.present, giveUpAt: now + Duration.toMillis(patience) }
            const bound = end !== undefined && end.time < found.horizon ? end.time : found.horizon
            if (bound > position.time) {
              horizon = bound
              continue
            }
            if (until === "horizon") return Option.none()
            if (end !== undefined && now >= end.giveUpAt) {
              yield* Effect.logWarning(
                `Stopped early: a transaction that began at ${found.horizon} has appended and is still open. ` +
                  "Later entries wait for it, so that none is skipped."
              )
              return Option.none()
            }
          } else if (!follow) {
            return Option.none()
          }
          yield* follow ? untilNews : Effect.sleep(pollInterval)
        }
      })

      let pulls = 0
      let ahead: Fiber.Fiber<Option.Option<ReadonlyArray<Entry>>, Unavailable> | undefined

      // In a backlog, the next batch is read while this one is used. Not the first time: many readers want only one.
      const pull = Effect.gen(function* () {
        const batch = yield* ahead ?? next
        ahead = ++pulls > 1 && horizon !== undefined ? yield* Effect.forkIn(next, scope) : undefined
        // The statement has to be on its way before the reader takes the thread.
        if (ahead !== undefined) yield* Effect.async<void>((resume) => void setImmediate(resume, Effect.void))
        return batch
      })

      // A caller's transaction could hold a snapshot from before the horizon.
      return Stream.repeatEffectChunkOption(
        database.outside(pull).pipe(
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
  )
