import { type Entry, entryLineBytes, lineSplitter } from "@countersign/model"
import { Either } from "effect"
import { type LogCheckpoint, openCheckpoint } from "./Checkpoint.js"
import { hashOfClaim, type Trust, trustedKeys } from "./Evidence.js"
import { Frontier } from "./Merkle.js"
import { NotProved, notProved, type Proved } from "./NotProved.js"

export interface VerifiedExport {
  readonly checkpoint: LogCheckpoint
  /** How many entries follow those that the checkpoint covers. Nothing is proved of them. */
  readonly unsealed: number
}

export type ExportBytes = AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>

const utf8 = new TextDecoder("utf-8", { fatal: true })

/** Undefined for a blank line. */
const parse = (line: Buffer, name: string): Proved<unknown> =>
  line.length > entryLineBytes
    ? notProved(`${name} is longer than any entry.`)
    : Either.try({
        try: (): unknown => {
          const text = utf8.decode(line).trim()
          return text === "" ? undefined : JSON.parse(text)
        },
        catch: () => new NotProved({ message: `${name} is not JSON in UTF-8. Only the format jsonl can be verified.` })
      })

/** Reads JSON Lines in constant memory. It rejects only if `bytes` does. */
export const checkExport = async (
  bytes: ExportBytes,
  trust: Trust & { readonly checkpoint: string }
): Promise<Proved<VerifiedExport>> => {
  const opened = Either.flatMap(trustedKeys(trust), (keys) => openCheckpoint(trust.checkpoint, keys, "The checkpoint"))
  if (Either.isLeft(opened)) return Either.left(opened.left)
  const { size, root, summary } = opened.right
  const split = lineSplitter(entryLineBytes)
  const tree = new Frontier()
  let [lines, unsealed, previous] = [0, 0, ""]

  const takeLine = (line: Buffer): Proved<void> => {
    const name = `Line ${++lines}`
    return Either.flatMap(parse(line, name), (entry) =>
      entry === undefined
        ? Either.void
        : Either.flatMap(hashOfClaim(entry, name), (hash) => {
            const place = JSON.stringify([(entry as Entry).occurredAt, (entry as Entry).id])
            if (place <= previous) return notProved(`${name} is repeated or out of order.`)
            previous = place
            if (tree.size < size) tree.append(hash)
            else unsealed++
            return Either.void
          })
    )
  }

  const take = (chunk: Uint8Array | string): NotProved | undefined => {
    for (const line of split(Buffer.from(chunk))) {
      const taken = takeLine(line)
      if (Either.isLeft(taken)) return taken.left
    }
    return undefined
  }

  // Text and bytes are iterable too, but not by the chunk.
  for await (const chunk of typeof bytes === "string" || bytes instanceof Uint8Array ? [bytes] : bytes) {
    const problem = take(chunk)
    if (problem) return Either.left(problem)
  }
  const problem = take("\n")
  if (problem) return Either.left(problem)
  if (tree.size < size) {
    return notProved(`The export has ${tree.size} entries, and the checkpoint covers ${size}. It must have no filter.`)
  }
  return tree.root().equals(root)
    ? Either.right({ checkpoint: summary, unsealed })
    : notProved(`The export's first ${size} entries are not those that the checkpoint covers.`)
}
