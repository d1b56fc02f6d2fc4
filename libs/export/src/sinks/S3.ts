import { type Entry, sha256 } from "@countersign/model"
import { bucket, type BucketOptions, probeBucket } from "@countersign/outbound"
import { Database } from "@countersign/sql"
import { Effect, Schema } from "effect"
import { FormatName, formats, toLines } from "../Formats.js"
import { openSink, type Sink, withProbe } from "../Sink.js"
import { readTimeline } from "../Timeline.js"
import { checkOptions } from "./Options.js"

export interface S3SinkOptions extends BucketOptions {
  readonly format?: FormatName | undefined
}

const Options = Schema.Struct({ format: FormatName })

/** Only the first entry names an object, so a batch that is repeated, perhaps longer, replaces its earlier self. */
const keyOf = ({ occurredAt, id }: Entry): string =>
  `${occurredAt.slice(0, 10).replaceAll("-", "/")}/${occurredAt.replace(/[-:.]/g, "")}-${id}`

/** An object for each batch, under keys that sort in the order of the entries. */
export const s3Sink = ({ format: name = "jsonl", ...options }: S3SinkOptions): Sink =>
  withProbe(
    Effect.zipRight(
      Effect.suspend(() => checkOptions(Options, { format: name })),
      probeBucket(options, { reads: false })
    ),
    {
      [openSink]: () =>
        Effect.gen(function* () {
          const format = formats[(yield* checkOptions(Options, { format: name })).format]
          const { put } = yield* bucket(options)
          return {
            deliver: Effect.fnUntraced(function* (entries) {
              // After a failover, the object that this batch would replace may be the only copy of entries that were lost.
              const { first, id } = yield* readTimeline(yield* Database)
              const key = `${keyOf(entries[0] as Entry)}${first ? "" : `-${sha256(id).slice(0, 8)}`}.${format.extension}`
              yield* put(key, format.header + toLines(format, entries), format.contentType)
            })
          }
        })
    }
  )
