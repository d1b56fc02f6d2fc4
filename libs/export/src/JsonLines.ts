import { type FileHandle, mkdir, open } from "node:fs/promises"
import { dirname, resolve } from "node:path"
import { tryLock } from "@countersign/files"
import { type Entry, errorText, limits, Unavailable } from "@countersign/model"
import { Effect, Either } from "effect"
import { openSink, type Sink } from "./Sink.js"

export const toJsonLines = (entries: ReadonlyArray<Entry>): string =>
  entries.map((entry) => `${JSON.stringify(entry)}\n`).join("")

const lineStart = '{"id":"00000000-0000-0000-0000-000000000000","occurredAt":"'

const withoutHex = (text: string): string => text.replace(/[0-9a-f]/g, "0")

/** The start of one of our lines, and not the whole of one: a whole line may be behind the checkpoint already. */
const isTorn = (line: string): boolean =>
  withoutHex(lineStart).startsWith(withoutHex(line.slice(0, lineStart.length))) &&
  Either.isLeft(Either.try(() => JSON.parse(line) as unknown))

/** A crash can leave half a line, whose entry will be delivered again. Text that is not ours is never cut. */
const mendLastLine = async (file: FileHandle): Promise<void> => {
  const { size } = await file.stat()
  const end = Buffer.alloc(Math.min(size, 2 * limits.entryBytes))
  await file.read(end, 0, end.length, size - end.length)
  const rest = end.subarray(end.lastIndexOf("\n") + 1)
  if (rest.length === 0) return
  if (isTorn(rest.toString())) await file.truncate(size - rest.length)
  else await file.appendFile("\n")
}

const syncFolder = async (path: string): Promise<void> => {
  const folder = await open(path)
  await folder.sync().finally(() => folder.close())
}

/** Appends entries to a JSON Lines file, and syncs it after each batch. One worker at a time writes to it. */
export const jsonLinesFile = (path: string): Sink => {
  const problem = (text: string): Unavailable =>
    new Unavailable({ reason: "Sink", message: `Cannot write ${path}: ${text}` })
  const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, Unavailable> =>
    Effect.uninterruptible(Effect.tryPromise({ try: work, catch: (error) => problem(errorText(error)) }))

  return {
    [openSink]: () => Effect.gen(function* () {
      const folder = dirname(resolve(path))
      yield* attempt(() => mkdir(folder, { recursive: true }))
      const locked = yield* Effect.mapError(tryLock(`${path}.lock`), (error) => problem(error.message))
      if (!locked)
        return yield* new Unavailable({ reason: "Contention", message: `Another exporter is writing ${path}.` })
      const file = yield* Effect.acquireRelease(
        attempt(() => open(path, "a+", 0o640)),
        (handle) => Effect.promise(() => handle.close())
      )
      yield* attempt(() => mendLastLine(file).then(() => syncFolder(folder)))
      return { deliver: (entries) => attempt(() => file.appendFile(toJsonLines(entries)).then(() => file.datasync())) }
    })
  }
}
