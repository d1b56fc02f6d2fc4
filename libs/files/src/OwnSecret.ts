import { randomUUID } from "node:crypto"
import { link, readFile, rm, writeFile } from "node:fs/promises"
import { errorText, Unavailable } from "@countersign/model"
import { Effect } from "effect"
import { readShortText } from "./WholeFile.js"

const unlessTaken = (error: NodeJS.ErrnoException): void => {
  if (error.code !== "EEXIST") throw error
}

/** The secret in a file, which is made on first use. Processes that race to make it all get the same one. */
export const ownSecret = (path: string, generate: () => string): Effect.Effect<string, Unavailable> =>
  Effect.tryPromise({
    try: async () => {
      const existing = await readShortText(path)
      if (existing !== undefined) return existing.trim()
      const draft = `${path}.${randomUUID()}`
      await writeFile(draft, `${generate()}\n`, { mode: 0o600, flush: true })
      await link(draft, path)
        .catch(unlessTaken)
        .finally(() => rm(draft))
      return (await readFile(path, "utf8")).trim()
    },
    catch: (error) => new Unavailable({ reason: "File", message: `Cannot keep a key in ${path}: ${errorText(error)}` })
  })
