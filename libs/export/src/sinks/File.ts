import { mkdir } from "node:fs/promises"
import { dirname, resolve } from "node:path"
import { tryLock } from "@countersign/files"
import { errorText, Unavailable } from "@countersign/model"
import { Effect, Schema } from "effect"
import { FormatName, formats, type JsonFormatName } from "../Formats.js"
import { openSink, type Sink } from "../Sink.js"
import { Bytes, checkOptions } from "./Options.js"
import { openRotatingFile } from "./RotatingFile.js"

export interface FileOptions {
  /** A file that would grow past this is renamed with the time, and a new one begun. The default is 256 MiB. */
  readonly rotateBytes?: number | undefined
}

const Options = Schema.Struct({ format: FormatName, rotateBytes: Bytes })

const fileSink = (path: string, options: typeof Options.Encoded): Sink => {
  const problem = (error: unknown): Unavailable =>
    new Unavailable({ reason: "Sink", message: `Cannot write ${path}: ${errorText(error)}` })
  const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, Unavailable> =>
    Effect.uninterruptible(Effect.tryPromise({ try: work, catch: problem }))

  return {
    [openSink]: ({ run }) =>
      Effect.gen(function* () {
        const { format, rotateBytes = 256 * 1024 * 1024 } = yield* checkOptions(Options, options)
        yield* attempt(() => mkdir(dirname(resolve(path)), { recursive: true }))
        if (!(yield* Effect.mapError(tryLock(`${path}.lock`), problem))) {
          return yield* new Unavailable({ reason: "Contention", message: `Another exporter is writing ${path}.` })
        }
        const file = yield* Effect.acquireRelease(
          attempt(() => openRotatingFile(path, { format: formats[format], owner: `${format} ${run}`, rotateBytes })),
          ({ close }) => Effect.ignore(attempt(close))
        )
        return { deliver: (entries) => attempt(() => file.append(entries)) }
      })
  }
}

/** Rotating JSON Lines files, with no duplicate or torn line after a crash. */
export const jsonLinesFile = (
  path: string,
  { format = "jsonl", ...options }: FileOptions & { readonly format?: JsonFormatName | undefined } = {}
): Sink => fileSink(path, { ...options, format })

/** The same in CSV that is safe in a spreadsheet. Each file starts with the header. */
export const csvFile = (path: string, options: FileOptions = {}): Sink => fileSink(path, { ...options, format: "csv" })
