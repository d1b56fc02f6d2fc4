import { Access } from "@countersign/access"
import { Journal } from "@countersign/ledger"
import {
  type AuthorizationDenied,
  authorOf,
  type Caller,
  decoder,
  draft,
  EntryId,
  Identifier,
  InvalidInput,
  type Json,
  maybe,
  NotFound,
  type RequestContext,
  Summary,
  type Timestamp,
  TimestampInput,
  type Unavailable
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Context, Effect, Layer, Schema } from "effect"
import { type CheckpointLag, lagOf, type Standing, standingColumns } from "./Lag.js"
import { noSetback } from "./Lease.js"
import { resetPast, resetToStart, resetToTime, type Skipped } from "./Reset.js"

export interface ExporterStatus extends CheckpointLag {
  /** `stopped`: no worker holds it. `failing`: its last attempt failed. */
  readonly state: "running" | "stopped" | "failing" | "paused"
  /** It is due, and no worker has taken it up. Its last error then says nothing of how its receiver is now. */
  readonly waitsForWorker: boolean
  /** Attempts that have failed in a row. A success clears it and the three fields below. */
  readonly failures: number
  readonly lastError: string | null
  readonly failedAt: Timestamp | null
  readonly nextAttemptAt: Timestamp | null
}

const ExporterInput = Schema.Struct({ name: Identifier, comment: maybe(Summary) })
export type ExporterInput = typeof ExporterInput.Encoded

export const ResetPlace: Schema.Schema<Timestamp, string | Date> = Schema.Union(Schema.Literal("start"), TimestampInput)

const ExporterReset = Schema.Struct({
  ...ExporterInput.fields,
  /** Deliver everything again, or everything from this time on. */
  to: maybe(ResetPlace),
  /** Leave out this one entry. */
  past: maybe(EntryId)
})
export type ExporterReset = typeof ExporterReset.Encoded

type Refused = AuthorizationDenied | InvalidInput | NotFound | Unavailable

export interface ExporterServiceShape {
  /** Every exporter that a worker has ever run. */
  readonly list: () => Effect.Effect<ReadonlyArray<ExporterStatus>, Unavailable>
  /** No batch is begun after this returns. */
  readonly pause: (context: RequestContext, input: ExporterInput) => Effect.Effect<ExporterStatus, Refused>
  /** It also ends a wait after a failure. */
  readonly resume: (context: RequestContext, input: ExporterInput) => Effect.Effect<ExporterStatus, Refused>
  /** Ends the wait after a failure, once its receiver is mended. It stays `failing` until an attempt succeeds. */
  readonly retry: (context: RequestContext, input: ExporterInput) => Effect.Effect<ExporterStatus, Refused>
  readonly reset: (
    context: RequestContext,
    input: ExporterReset
  ) => Effect.Effect<ExporterStatus & { readonly skipped: Skipped }, Refused>
}

const decodeInput = decoder(ExporterInput, "input")
const decodeReset = decoder(ExporterReset, "input")

type Row = Standing & Omit<ExporterStatus, keyof CheckpointLag>

// A worker lets go of the lease between attempts, and asks again every two seconds.
const waitsForWorker = `not paused and coalesce(lease_until <= now(), true)
  and coalesce(next_attempt_at < now() - interval '10 seconds', true)`

const selectRows = `select ${standingColumns}, failures, last_error as "lastError",
    case when paused then 'paused' when failures > 0 then 'failing' when lease_until > now() then 'running'
      else 'stopped' end as state, ${waitsForWorker} as "waitsForWorker",
    countersign.rfc3339(failed_at) as "failedAt",
    countersign.rfc3339(case when not paused then next_attempt_at end) as "nextAttemptAt"
  from countersign.exporters as x left join countersign.checkpoints as c using (name)`

const describeSkipped = ({ count, firstId, lastId }: Skipped): string =>
  count === 0 ? "nothing" : count === 1 ? `entry ${firstId}` : `${count} entries, from ${firstId} to ${lastId}`

const make = Effect.gen(function* () {
  const database = yield* Database
  const journal = yield* Journal
  const access = yield* Access

  const statusOf = ({ entryId, filter, ...row }: Row): Effect.Effect<ExporterStatus, Unavailable> =>
    lagOf({ ...row, entryId, filter }).pipe(
      Effect.map((lag) => ({ ...lag, ...row })),
      Effect.provideService(Database, database)
    )
  const read = (name: string): Effect.Effect<Row, Unavailable> => database.one(`${selectRows} where name = $1`, [name])

  /** A worker locks the same row to move the checkpoint, so what is read after the lock stays true. */
  const lock = (name: string): Effect.Effect<Row, NotFound | Unavailable> =>
    Effect.flatMap(database.query("select from countersign.exporters where name = $1 for update", [name]), (rows) =>
      Effect.gen(function* () {
        if (rows.length === 1) return yield* read(name)
        return yield* new NotFound({ message: `There is no exporter ${name}. One is known once a worker has run it.` })
      })
    )

  const record = (
    caller: Caller,
    { name, comment }: typeof ExporterInput.Type,
    verb: string,
    summary: string,
    event: Readonly<{ _tag: string; [field: string]: Json }>
  ): Effect.Effect<void, Unavailable> => {
    const entry = draft({
      ...authorOf(caller),
      actionName: `countersign.exporter.${verb}`,
      actionKind: "update",
      evaluatedRisk: verb === "resume" || verb === "retry" ? "low" : "high",
      targetType: "exporter",
      targetId: name,
      summary,
      event: { ...event, comment: comment ?? null }
    })
    return Effect.catchTag(journal.commit({ entries: [entry], writes: [] }), "VersionConflict", Effect.die)
  }

  const setPaused =
    (paused: boolean): ExporterServiceShape["pause"] =>
    (context, given) =>
      access.perform(paused ? "exporters.pause" : "exporters.resume", context, given, (caller) =>
        Effect.gen(function* () {
          const input = yield* decodeInput(given)
          const { state } = yield* lock(input.name)
          if (paused ? state !== "paused" : state === "paused" || state === "failing") {
            const changes = paused ? "paused = true" : `paused = false, ${noSetback}`
            yield* database.query(`update countersign.exporters set ${changes} where name = $1`, [input.name])
            yield* paused
              ? record(caller, input, "pause", "Paused.", { _tag: "ExporterPaused" })
              : record(caller, input, "resume", "Resumed.", { _tag: "ExporterResumed" })
          }
          return yield* read(input.name)
        }).pipe(database.transaction, Effect.flatMap(statusOf))
      )

  const retry: ExporterServiceShape["retry"] = (context, given) =>
    access.perform("exporters.retry", context, given, (caller) =>
      Effect.gen(function* () {
        const input = yield* decodeInput(given)
        const { name } = input
        const { state } = yield* lock(name)
        if (state === "paused") {
          return yield* new InvalidInput({
            message: `Exporter ${name} is paused. It is tried again once it is resumed.`
          })
        }
        if (state === "failing") {
          yield* database.query(
            "update countersign.exporters set next_attempt_at = least(next_attempt_at, now()), asked_to_wait = false where name = $1",
            [name]
          )
          yield* record(caller, input, "retry", "Tried again.", { _tag: "ExporterRetried" })
        }
        return yield* read(name)
      }).pipe(database.transaction, Effect.flatMap(statusOf))
    )

  const reset: ExporterServiceShape["reset"] = (context, given) =>
    access.perform("exporters.reset", context, given, (caller) =>
      Effect.gen(function* () {
        const { to = null, past = null, ...input } = yield* decodeReset(given)
        if ((to === null) === (past === null)) {
          return yield* new InvalidInput({ field: "to", message: "Give one of to and past." })
        }
        // Outside, since every tail waits for the transaction that computed a horizon.
        const { horizon } = yield* database.outside(
          database.one<{ horizon: Timestamp }>(
            "select countersign.rfc3339(horizon) as horizon from countersign.horizon()"
          )
        )
        const skipped = yield* Effect.gen(function* () {
          const standing = yield* lock(input.name)
          const skipped = yield* past !== null
            ? resetPast(database, standing, past)
            : to === null || to === "start"
              ? resetToStart(database, standing)
              : resetToTime(database, standing, to, horizon)
          const where = past !== null ? "past one entry" : `to ${to === "start" ? "the start" : to}`
          const summary = `Reset ${where}. It skips ${describeSkipped(skipped)}.`
          const from = standing.occurredAt
          yield* record(caller, input, "reset", summary, { _tag: "ExporterReset", from, to, past, skipped })
          return skipped
        }).pipe(database.transaction)
        return { ...(yield* Effect.flatMap(read(input.name), statusOf)), skipped }
      })
    )

  return ExporterService.of({
    list: () => Effect.flatMap(database.query<Row>(`${selectRows} order by name`), Effect.forEach(statusOf)),
    pause: setPaused(true),
    resume: setPaused(false),
    retry,
    reset
  })
})

/** Operates exporters through the database, so it needs no configuration. Each change is an entry. */
export class ExporterService extends Context.Tag("countersign/ExporterService")<
  ExporterService,
  ExporterServiceShape
>() {}

export const exporterServiceLayer: Layer.Layer<ExporterService, never, Database | Journal | Access> = Layer.effect(
  ExporterService,
  make
)
