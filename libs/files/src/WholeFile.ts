import { open, rename, rm } from "node:fs/promises"
import { dirname } from "node:path"
import { errorText, formatBytes, readAtMost, Unavailable } from "@countersign/model"
import { Effect, Predicate } from "effect"

/** Uninterruptible, since work that went on after an interruption would go on after its lock was released. */
export const onDisk = <A>(verb: string, path: string, work: () => Promise<A>): Effect.Effect<A, Unavailable> =>
  Effect.uninterruptible(
    Effect.tryPromise({
      try: work,
      catch: (cause) => new Unavailable({ reason: "File", message: `Cannot ${verb} ${path}: ${errorText(cause)}` })
    })
  )

export const unlessMissing = (error: unknown): undefined => {
  if (!Predicate.hasProperty(error, "code") || error.code !== "ENOENT") throw error
}

export class PastLimit extends Error {}

/** Rejects with `PastLimit` rather than hold more than `mostBytes`, even of a pipe, which tells no size beforehand. */
export const readWhole = async (path: string, mostBytes: number): Promise<Buffer> => {
  const file = await open(path)
  try {
    const stats = await file.stat()
    if (stats.size <= mostBytes) {
      const bytes = await (stats.isFile() ? file.readFile() : readAtMost(file.createReadStream(), mostBytes + 1))
      if (bytes.length <= mostBytes) return bytes
    }
    throw new PastLimit(`it is past the limit of ${formatBytes(mostBytes)}`)
  } finally {
    await file.close()
  }
}

/** For a file of a few lines, such as a key or a checkpoint. Undefined if there is none. */
export const readShortText = async (path: string): Promise<string | undefined> =>
  (await readWhole(path, 64 * 1024).catch(unlessMissing))?.toString()

export const syncDirectory = async (path: string): Promise<void> => {
  const directory = await open(path)
  await directory.sync().finally(() => directory.close())
}

/** After a crash the file is the old or the new one. Once this succeeds it is the new one. */
export const replaceFile = (path: string, text: string, mode: number): Effect.Effect<void, Unavailable> =>
  onDisk("write", path, async () => {
    const nanoseconds = BigInt(Date.now()) * 1_000_000n + (process.hrtime.bigint() % 1_000_000n)
    const temporary = `${path}.${nanoseconds}.tmp`
    const file = await open(temporary, "wx", mode)
    try {
      await file
        .writeFile(text)
        .then(() => file.sync())
        .finally(() => file.close())
      await rename(temporary, path)
    } catch (error) {
      await rm(temporary, { force: true })
      throw error
    }
    await syncDirectory(dirname(path))
  })
