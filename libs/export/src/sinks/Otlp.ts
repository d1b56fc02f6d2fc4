import { type Entry, InvalidConfig } from "@countersign/model"
import { type Answer, checkUrl, probeUrl, send } from "@countersign/outbound"
import { Array as Arr, type Duration, Effect, Either, Option, Schema } from "effect"
import { formats, JsonFormatName, pack } from "../Formats.js"
import { openSink, Rejected, type Sink, withProbe } from "../Sink.js"
import { Bytes, checkOptions, defaultBodyBytes } from "./Options.js"

export interface OtlpSinkOptions {
  /** The whole address, such as `https://collector.example.com:4318/v1/logs`. */
  readonly url: string
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** Of each record's body. */
  readonly format?: JsonFormatName | undefined
  /** The default is 1 MiB. An entry that is larger goes alone. */
  readonly maxBodyBytes?: number | undefined
  /** The default is 30 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

const Options = Schema.Struct({ format: JsonFormatName, maxBodyBytes: Bytes })

const attributes = (values: Readonly<Record<string, string>>): ReadonlyArray<object> =>
  Object.entries(values).map(([key, stringValue]) => ({ key, value: { stringValue } }))

// In OTLP's JSON, 64-bit integers are decimal strings, enums are numbers, and trace ids are hex.
const recordOf = (entry: Entry, body: string): string =>
  JSON.stringify({
    timeUnixNano: `${Date.parse(entry.occurredAt)}${entry.occurredAt.slice(23, 26)}000`,
    ...(entry.status === "failed" || entry.status === "denied"
      ? { severityNumber: 13, severityText: "WARN" }
      : { severityNumber: 9, severityText: "INFO" }),
    eventName: "countersign.entry",
    body: { stringValue: body },
    attributes: attributes({
      "log.record.uid": entry.id,
      "countersign.organization.id": entry.organizationId,
      "countersign.action.name": entry.actionName,
      "countersign.status": entry.status
    }),
    traceId: entry.traceId?.match(/^[0-9a-f]{32}$/i)?.[0]
  })

const resource = JSON.stringify({ attributes: attributes({ "service.name": "countersign" }) })

const requestOf = (records: ReadonlyArray<string>): string =>
  `{"resourceLogs":[{"resource":${resource},"scopeLogs":[{"scope":{"name":"countersign"},"logRecords":[${records.join(",")}]}]}]}`

/** The specification lets a client retry after these four, and forbids it after any other failure. */
const retryable = [429, 502, 503, 504]
const final = Arr.range(400, 599).filter((status) => !retryable.includes(status))

const decodePartial = Schema.decodeUnknownOption(
  Schema.parseJson(
    Schema.Struct({
      partialSuccess: Schema.Struct({ rejectedLogRecords: Schema.Union(Schema.Number, Schema.NumberFromString) })
    })
  )
)

// The collector's own explanation is left out, since it may quote a record or a header.
const judge = (host: string, { status, body }: Answer): Effect.Effect<void, Rejected> => {
  if (status >= 400) return new Rejected({ message: `${host} answered with status ${status}, which OTLP makes final.` })
  const rejected = Option.getOrUndefined(decodePartial(body.toString()))?.partialSuccess.rejectedLogRecords
  return rejected
    ? new Rejected({ message: `${host} rejected ${rejected} of the records, and kept the rest.` })
    : Effect.void
}

const settingsOf = Effect.fnUntraced(function* ({ url, format = "jsonl", maxBodyBytes }: OtlpSinkOptions) {
  return {
    ...(yield* checkOptions(Options, { format, maxBodyBytes })),
    url: yield* Either.mapLeft(checkUrl("An OTLP url", url), (message) => new InvalidConfig({ message }))
  }
})

/** OTLP logs over HTTP, in JSON. Each entry is one record. */
export const otlpSink = (options: OtlpSinkOptions): Sink =>
  withProbe(
    Effect.flatMap(settingsOf(options), ({ url }) => probeUrl(url)),
    {
      [openSink]: () =>
        Effect.gen(function* () {
          const { url, format, maxBodyBytes = defaultBodyBytes } = yield* settingsOf(options)
          const headers = { ...options.headers, "content-type": "application/json" }
          const record = (entry: Entry): string => recordOf(entry, formats[format].line(entry).trimEnd())
          return {
            split: (entries) => pack(entries, (entry) => `${record(entry)},`, maxBodyBytes - requestOf([]).length),
            deliver: (entries) =>
              Effect.flatMap(
                send(
                  url,
                  { method: "POST", headers, body: requestOf(entries.map(record)) },
                  { timeout: options.timeout, accept: ({ status }) => final.includes(status) }
                ),
                (answer) => judge(url.host, answer)
              )
          }
        })
    }
  )
