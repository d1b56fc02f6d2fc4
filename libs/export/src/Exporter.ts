import { EntryFilter } from "@countersign/ledger"
import { decoder, InvalidConfig, ownWords, Unreserved } from "@countersign/model"
import { Either, Predicate, Schema } from "effect"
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
