import { readFile, stat } from "node:fs/promises"
import { errorText, formatBytes, InvalidInput } from "@countersign/model"
import { bundleBytes, noteBytes } from "@countersign/proof"
import { Effect } from "effect"

export const unreadable =
  (path: string) =>
  (error: unknown): InvalidInput =>
    new InvalidInput({ message: `Cannot read ${path}: ${errorText(error)}.` })

const readText = (path: string, mostBytes: number): Effect.Effect<string, InvalidInput> =>
  Effect.tryPromise({
    try: async () => {
      if ((await stat(path)).size > mostBytes) throw new Error(`it is past the limit of ${formatBytes(mostBytes)}`)
      return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path))
    },
    catch: unreadable(path)
  })

export const readNoteFile = (path: string): Effect.Effect<string, InvalidInput> => readText(path, noteBytes)

/** With room for the indentation that a bundle's own limit does not count. */
export const readJsonFile = (path: string): Effect.Effect<unknown, InvalidInput> =>
  Effect.tryMap(readText(path, 4 * bundleBytes), {
    try: (text): unknown => JSON.parse(text),
    catch: () => new InvalidInput({ message: `${path} is not valid JSON.` })
  })
