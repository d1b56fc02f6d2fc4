import { readFile, stat } from "node:fs/promises"
import { errorText, formatBytes, InvalidInput } from "@countersign/model"
import { bundleBytes, noteBytes } from "@countersign/proof"
import { Effect, Option, Schema } from "effect"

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

// No other member is allowed, or a bundle could be given as the checkpoint that vouches for it.
const fromJson = Schema.decodeUnknownOption(Schema.parseJson(Schema.Struct({ checkpoint: Schema.String })), {
  onExcessProperty: "error"
})

/** A checkpoint as text, or as `--json`, the HTTP API and a webhook give it. */
export const readNoteFile = (path: string): Effect.Effect<string, InvalidInput> =>
  Effect.map(readText(path, noteBytes), (text) => Option.getOrUndefined(fromJson(text))?.checkpoint ?? text)

/** With room for the indentation that a bundle's own limit does not count. */
export const readJsonFile = (path: string): Effect.Effect<unknown, InvalidInput> =>
  Effect.tryMap(readText(path, 4 * bundleBytes), {
    try: (text): unknown => JSON.parse(text),
    catch: () => new InvalidInput({ message: `${path} is not valid JSON.` })
  })
