import { createReadStream } from "node:fs"
import { mkdtemp, readdir, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"

export const inScratchFolder = async <A>(use: (folder: string) => Promise<A>): Promise<A> => {
  const folder = await mkdtemp(join(tmpdir(), "countersign-bench-"))
  return use(folder).finally(() => rm(folder, { recursive: true }))
}

export const linesIn = async (chunks: AsyncIterable<Buffer>): Promise<number> => {
  let lines = 0
  for await (const chunk of chunks) {
    for (let at = chunk.indexOf("\n"); at !== -1; at = chunk.indexOf("\n", at + 1)) lines++
  }
  return lines
}

/** Of all a folder's JSON Lines files. */
export const countLines = async (folder: string): Promise<number> => {
  let lines = 0
  for (const name of (await readdir(folder)).filter((each) => each.endsWith(".jsonl"))) {
    lines += await linesIn(createReadStream(join(folder, name)))
  }
  return lines
}
