import { createReadStream } from "node:fs"
import { mkdtemp, readdir, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"

export const inScratchFolder = async <A>(use: (folder: string) => Promise<A>): Promise<A> => {
  const folder = await mkdtemp(join(tmpdir(), "countersign-bench-"))
  return use(folder).finally(() => rm(folder, { recursive: true }))
}

/** Of all a folder's JSON Lines files. */
export const countLines = async (folder: string): Promise<number> => {
  let lines = 0
  for (const name of (await readdir(folder)).filter((each) => each.endsWith(".jsonl"))) {
    for await (const chunk of createReadStream(join(folder, name)) as AsyncIterable<Buffer>) {
      for (let at = chunk.indexOf("\n"); at !== -1; at = chunk.indexOf("\n", at + 1)) lines++
    }
  }
  return lines
}
