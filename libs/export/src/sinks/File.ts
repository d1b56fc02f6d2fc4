import { mkdir } from "node:fs/promises"
import { dirname, resolve } from "node:path"
import { probeFile, tryLock } from "@countersign/files"
import { errorText, Unavailable } from "@countersign/model"
import { Effect, ExecutionStrategy, Exit, Schema, Scope } from "effect"
import { FormatName, formats, type JsonFormatName } from "../Formats.js"
import { openSink, type Place, type Sink, withProbe } from "../Sink.js"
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

  const openFile = Effect.fnUntraced(function* ({ run, survives }: Place) {
    const { format, rotateBytes = 256 * 1024 * 1024 } = yield* checkOptions(Options, options)
    yield* attempt(() => mkdir(dirname(resolve(path)), { recursive: true }))
    if (!(yield* Effect.mapError(tryLock(`${path}.lock`), problem))) {
      return yield* new Unavailable({ reason: "Contention", message: `Another exporter is writing ${path}.` })
    }
    const file = yield* Effect.acquireRelease(
      attempt(() => openRotatingFile(path, { format: formats[format], owner: `${format} ${run}`, rotateBytes })),
      ({ close }) => Effect.ignore(attempt(close))
    )
    // New entries can be stamped before those that a failover has lost, and would be taken for repeats.
    if (file.foundLast && !(yield* survives(file.foundLast))) yield* attempt(file.startAfresh)
    return file
  })

  return withProbe(
    Effect.zipRight(
      Effect.suspend(() => checkOptions(Options, options)),
      probeFile(path)
    ),
    {
      [openSink]: (place) =>
        Effect.gen(function* () {
          const parent = yield* Effect.scope
          const fork = Scope.fork(parent, ExecutionStrategy.sequential)
          let scope = yield* fork
          let file = yield* Scope.extend(openFile(place), scope)
          const reopen = Effect.gen(function* () {
            yield* Effect.logWarning(`${path} was moved, cut or deleted. Entries go on into a file at that path.`)
            yield* Scope.close(scope, Exit.void)
            scope = yield* fork
            file = yield* Scope.extend(openFile(place), scope).pipe(Effect.catchTag("InvalidConfig", Effect.die))
          })
          const inPlace = attempt(() => file.isInPlace())
          return {
            deliver: Effect.fnUntraced(function* (entries) {
              if (!(yield* inPlace)) yield* reopen
              yield* attempt(() => file.append(entries))
              // Whoever took the file may have read it before this write. The next attempt writes the batch again.
              if (!(yield* inPlace)) return yield* problem("it was moved, cut or deleted during a write.")
            })
          }
        })
    }
  )
}

/** Rotating JSON Lines files, with no duplicate or torn line after a crash. */
export const jsonLinesFile = (
  path: string,
  { format = "jsonl", ...options }: FileOptions & { readonly format?: JsonFormatName | undefined } = {}
): Sink => fileSink(path, { ...options, format })

/** The same in CSV that is safe in a spreadsheet. Each file starts with the header. */
export const csvFile = (path: string, options: FileOptions = {}): Sink => fileSink(path, { ...options, format: "csv" })
