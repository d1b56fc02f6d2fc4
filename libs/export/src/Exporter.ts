import { EntryFilter } from "@countersign/ledger"
import { decoder, InvalidConfig, type InvalidInput, ownWords, type Unavailable, Unreserved } from "@countersign/model"
import { Effect, Either, Predicate, Schedule, Schema } from "effect"
import { Checkpoints } from "./Checkpoints.js"
import { openSink, type Sink } from "./Sink.js"

export interface Exporter {
  /** Also the name of its checkpoint. */
  readonly name: string
  /** The default is every entry of every organization. */
  readonly filter?: EntryFilter
  readonly sink: Sink
}

const decodeExporters = decoder(
  Schema.Struct({
    exporters: Schema.Array(
      Schema.Struct({
        name: Unreserved,
        filter: Schema.optional(EntryFilter),
        sink: Schema.Unknown.pipe(
          Schema.filter(
            (sink) => Predicate.hasProperty(sink, openSink) || ownWords("must be a sink, such as jsonLinesFile(path)")
          )
        )
      })
    )
  }),
  "exporters"
)

export const checkExporters = (exporters: ReadonlyArray<Exporter>): Either.Either<unknown, InvalidConfig> =>
  decodeExporters({ exporters }).pipe(
    Either.mapLeft(({ message }) => new InvalidConfig({ message })),
    Either.flatMap(() => {
      const twin = exporters.find(({ name }, at) => exporters.findIndex((other) => other.name === name) < at)
      const message = `Two exporters are named ${twin?.name}, and would share a checkpoint. Rename one.`
      return twin ? Either.left(new InvalidConfig({ message })) : Either.void
    })
  )

/** Delivers what is due and returns how many entries that was, or with `follow` goes on until it fails. */
export const runExporter = (
  { name, filter, sink }: Exporter,
  follow: boolean
): Effect.Effect<number, InvalidInput | Unavailable, Checkpoints> =>
  Effect.gen(function* () {
    const checkpoints = yield* Checkpoints
    return yield* checkpoints.consume({ name, filter, follow }, (yield* sink[openSink]({ name, after: undefined, run: name })).deliver)
  }).pipe(Effect.scoped, Effect.annotateLogs({ exporter: name }))

const backoff = Schedule.exponential("250 millis").pipe(
  Schedule.union(Schedule.spaced("30 seconds")),
  Schedule.jittered
)

/** An exporter never gives up and never skips: after a failure it starts again from its checkpoint. */
export const superviseExporter = (exporter: Exporter): Effect.Effect<unknown, never, Checkpoints> =>
  runExporter(exporter, true).pipe(
    Effect.tapError(({ message }) => Effect.logWarning(`Exporter ${exporter.name} will try again. ${message}`)),
    Effect.retry(backoff),
    Effect.orDie
  )
