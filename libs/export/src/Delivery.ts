import { EntryFilter, LedgerStore, positionOf } from "@countersign/ledger"
import { encodeCursor, type Entry, errorText, inert, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Cause, Chunk, Effect, Random, Schema, Stream } from "effect"
import type { Exporter } from "./Exporter.js"
import { type Lease, type Setback, Superseded, takeLease, type Withheld } from "./Lease.js"
import { filterKey, loadPlace, movePlace } from "./Places.js"
import { openSink, Rejected, type SinkNeeds } from "./Sink.js"
import { survives } from "./Timeline.js"

export type ExporterNeeds = SinkNeeds | LedgerStore

/** How often a worker that does not hold an exporter asks for it. */
const standbyMillis = 2000

export const backoffMillis = (failures: number): Effect.Effect<number> =>
  Effect.map(Random.nextRange(0.8, 1.2), (jitter) => Math.min(250 * 2 ** failures, 30_000) * jitter)

/** What one attempt has done so far. */
interface Progress {
  delivered: number
  inHand: ReadonlyArray<Entry>
}

const deliverUnder = Effect.fnUntraced(function* (
  lease: Lease,
  { name, filter, sink }: Exporter,
  { key, follow }: Readonly<{ key: string; follow: boolean }>,
  progress: Progress
) {
  const database = yield* Database
  const ledger = yield* LedgerStore
  let after = yield* loadPlace(database, name, key)
  const { deliver, split, clear, transactional } = yield* sink[openSink]({
    name,
    after,
    run: lease.run,
    survives: (place) => survives(database, place)
  })

  // With one snapshot, a batch could not write the row that a renewal has changed, and a slow one would never commit.
  const transaction = <E, R>(work: Effect.Effect<unknown, E, R>) =>
    database.transaction(Effect.zipRight(database.query("set transaction isolation level read committed"), work))

  // The fence comes last, so that a slow sink does not keep the row from being renewed.
  const commit = <E, R>(work: Effect.Effect<unknown, E, R>, fence: Lease["succeeded"]) =>
    transactional
      ? transaction(Effect.zipRight(work, fence))
      : // A shutdown between the two steps would repeat the batch for no reason.
        Effect.uninterruptibleMask((restore) => Effect.zipRight(restore(work), transaction(fence)))

  const hand = Effect.fnUntraced(function* (entries: ReadonlyArray<Entry>) {
    const skipped = yield* lease.check
    const wanted = entries.filter(({ id }) => !skipped.includes(id))
    const last = positionOf(entries.at(-1) as Entry)
    progress.inHand = wanted
    yield* commit(
      wanted.length > 0 ? deliver(wanted) : Effect.void,
      Effect.zipRight(lease.succeeded, movePlace(database, name, key, after, last))
    )
    after = last
    progress.inHand = []
    progress.delivered += wanted.length
  })

  const drain = (follow: boolean) =>
    Stream.runForEachChunk(ledger.tail({ after: after && encodeCursor(after), filter, follow }), (chunk) => {
      const entries = Chunk.toReadonlyArray(chunk)
      return entries.length === 0 ? Effect.void : Effect.forEach(split?.(entries) ?? [entries], hand, { discard: true })
    })

  if (lease.mustClear) yield* commit(clear?.(after) ?? Effect.void, lease.cleared)
  // An exporter that has recovered may have nothing to deliver, and its error must go all the same.
  if (lease.failures > 0) yield* Effect.zipRight(drain(false), lease.succeeded)
  if (follow || lease.failures === 0) yield* drain(follow)
}, Effect.scoped)

const describe = (error: unknown, [first, ...rest]: ReadonlyArray<Entry>): string => {
  const last = rest.at(-1)
  const batch = first && (last ? `entries ${first.id} to ${last.id}` : `entry ${first.id}`)
  return inert(errorText(error).slice(0, 1000)) + (batch ? ` (Delivering ${batch}.)` : "")
}

const setbackOf = (error: unknown, lease: Lease, { delivered, inHand }: Progress): Effect.Effect<Setback> =>
  Effect.map(backoffMillis(delivered > 0 ? 0 : lease.failures), (backoff) => {
    const asked = error instanceof Unavailable ? (error.retryAfterSeconds ?? 0) * 1000 : 0
    const waitMillis = Math.max(asked, backoff)
    return { message: describe(error, inHand), waitMillis, askedToWait: asked > 0, pause: error instanceof Rejected }
  })

/** Holds the lease and delivers, until there is no more, or it is superseded, or it fails and records why. */
const attempt = (exporter: Exporter, follow: boolean): Effect.Effect<number | Withheld, Unavailable, ExporterNeeds> =>
  Effect.gen(function* () {
    const { name } = exporter
    const key = filterKey(Schema.decodeSync(EntryFilter)(exporter.filter ?? {}))
    const lease = yield* takeLease(yield* Database, { name, filter: key, eager: !follow })
    if ("because" in lease) return lease
    const progress: Progress = { delivered: 0, inHand: [] }
    yield* Effect.raceFirst(deliverUnder(lease, exporter, { key, follow }, progress), lease.keep).pipe(
      Effect.catchAllCause((cause) =>
        Effect.gen(function* () {
          const error = Cause.squash(cause)
          if (error instanceof Superseded) return
          const setback = yield* setbackOf(error, lease, progress)
          yield* Effect.ignore(lease.failed(setback))
          const message = setback.pause ? `${setback.message} It is paused until it is resumed.` : setback.message
          return yield* new Unavailable({ reason: "Sink", message })
        })
      )
    )
    return progress.delivered
  }).pipe(Effect.scoped, Effect.annotateLogs({ exporter: exporter.name }))

/** Delivers what is due and returns how many entries that was. It leaves alone one that is paused or has a worker. */
export const runExporter = (exporter: Exporter): Effect.Effect<number, Unavailable, ExporterNeeds> =>
  Effect.flatMap(attempt(exporter, false), (outcome) => {
    if (typeof outcome === "number") return Effect.succeed(outcome)
    if (outcome.because === "waiting") {
      const retryAfterSeconds = Math.ceil(outcome.waitMillis / 1000)
      const message = `Its receiver has asked it to wait, for ${retryAfterSeconds} s more.`
      return new Unavailable({ reason: "Sink", message, retryAfterSeconds })
    }
    const why = outcome.because === "paused" ? "it is paused" : "another worker holds it"
    return Effect.as(Effect.logWarning(`Exporter ${exporter.name} was not run: ${why}.`), 0)
  })

/** An exporter never gives up and never skips: after a failure it starts again from its checkpoint. */
export const superviseExporter = (exporter: Exporter): Effect.Effect<never, never, ExporterNeeds> =>
  attempt(exporter, true).pipe(
    Effect.matchEffect({
      onFailure: ({ reason, message }) =>
        // A sink's backoff is in the database, where every worker sees it.
        Effect.as(
          Effect.logWarning(`Exporter ${exporter.name} failed. ${message}`),
          reason === "Sink" ? 100 : standbyMillis
        ),
      onSuccess: (outcome) => {
        if (typeof outcome === "number") return Effect.succeed(100)
        return Effect.succeed(Math.min(outcome.because === "waiting" ? outcome.waitMillis : Infinity, standbyMillis))
      }
    }),
    Effect.flatMap(Effect.sleep),
    Effect.forever
  )
