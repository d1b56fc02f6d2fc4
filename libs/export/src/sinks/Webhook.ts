import { derivedId, type Entry, type InvalidConfig, type Unavailable } from "@countersign/model"
import { probeWebhook, webhook, type WebhookOptions } from "@countersign/outbound"
import { Effect, Either, Schema } from "effect"
import { backoffMillis } from "../Delivery.js"
import { formats, JsonFormatName, pack } from "../Formats.js"
import { openSink, type Sink, withProbe } from "../Sink.js"
import { Bytes, checkOptions, defaultBodyBytes } from "./Options.js"

export interface WebhookSinkOptions extends WebhookOptions {
  readonly format?: JsonFormatName | undefined
  /** The default is 1 MiB. An entry that is larger goes alone. */
  readonly maxBodyBytes?: number | undefined
}

type Entries = ReadonlyArray<Entry>

interface Poster {
  readonly split: (entries: Entries) => ReadonlyArray<Entries>
  readonly deliver: (entries: Entries) => Effect.Effect<void, Unavailable>
}

const Options = Schema.Struct({ format: JsonFormatName, maxBodyBytes: Bytes })

const bodyOf = (items: ReadonlyArray<string>): string => `{"entries":[${items.join(",")}]}`

const poster = (given: WebhookSinkOptions, run: string): Either.Either<Poster, InvalidConfig> =>
  Either.gen(function* () {
    const { format, maxBodyBytes = defaultBodyBytes } = yield* checkOptions(Options, {
      format: given.format ?? "jsonl",
      maxBodyBytes: given.maxBodyBytes
    })
    const post = yield* webhook(given)
    const { line } = formats[format]
    return {
      // A line's ending stands in for its comma.
      split: (entries) => pack(entries, line, maxBodyBytes - bodyOf([]).length),
      // A receiver may drop a message whose id it has seen, so the id covers all that is in it.
      deliver: (entries) =>
        post(
          `msg_${derivedId(run, ...entries.map(({ id }) => id))}`,
          bodyOf(entries.map((entry) => line(entry).trimEnd()))
        )
    }
  })

/** Posts `{ "entries": [...] }`, signed to Standard Webhooks. */
export const webhookSink = (options: WebhookSinkOptions): Sink =>
  withProbe(
    Effect.zipRight(
      Effect.suspend(() => poster(options, "")),
      probeWebhook(options)
    ),
    { [openSink]: ({ run }) => poster(options, run) }
  )

/** The same posts for a reader that is no exporter, and so has to do its own retrying. */
export const postEntries = (
  options: WebhookSinkOptions,
  { run, attempts }: Readonly<{ run: string; attempts: number }>
): Either.Either<(entries: Entries) => Effect.Effect<void, Unavailable>, InvalidConfig> =>
  Either.map(poster(options, run), ({ split, deliver }) => {
    const insist = Effect.fnUntraced(function* (entries: Entries) {
      for (let failures = 0; ; failures++) {
        const outcome = yield* Effect.either(deliver(entries))
        if (Either.isRight(outcome) || failures + 1 >= attempts) return yield* outcome
        const { message, retryAfterSeconds = 0 } = outcome.left
        yield* Effect.logWarning(`The webhook will be tried again. ${message}`)
        yield* Effect.sleep(Math.max(retryAfterSeconds * 1000, yield* backoffMillis(failures)))
      }
    })
    return (entries) => Effect.forEach(split(entries), insist, { discard: true })
  })
