import { Either } from "effect"
import type { PublicKey } from "./Keys.js"
import { emptyRoot, type Hash, hashBytes, isConsistent, type Tree } from "./Merkle.js"
import { fromBase64, type Note, readNote, signersOf } from "./Note.js"
import { notProved, type Proved } from "./NotProved.js"

export interface Checkpoint extends Tree, Note {
  /** Names the log. */
  readonly origin: string
}

/** What a checkpoint says of a log. */
export interface LogCheckpoint {
  readonly origin: string
  /** How many entries it covers, from the first. */
  readonly size: number
  /** In base64. */
  readonly root: string
  /** Those of the given keys that signed it, as `name+id`. Empty when no keys were given. */
  readonly signedBy: ReadonlyArray<string>
}

export const checkpointText = (origin: string, { size, root }: Tree): string =>
  `${origin}\n${size}\n${root.toString("base64")}\n`

/** `name` begins a sentence about it. Extension lines are allowed, and signed, and mean nothing here. */
export const readCheckpoint = (text: string, name: string): Proved<Checkpoint> =>
  Either.flatMap(readNote(text, name), (note) => {
    const [, origin, digits, encoded = ""] = /^(.+)\n(0|[1-9]\d{0,14})\n(.+)\n(?:.+\n)*$/.exec(note.text) ?? []
    const root = fromBase64(encoded)
    return origin && root?.length === hashBytes
      ? Either.right({ ...note, origin, size: Number(digits), root })
      : notProved(`${name} must begin with three lines: an origin, a size and a root hash in base64.`)
  })

/** Reads it, and checks its signatures if there are keys. */
export const openCheckpoint = (
  text: string,
  keys: ReadonlyArray<PublicKey>,
  name: string
): Proved<Checkpoint & { readonly summary: LogCheckpoint }> =>
  Either.gen(function* () {
    const checkpoint = yield* readCheckpoint(text, name)
    const signedBy = keys.length === 0 ? [] : yield* signersOf(checkpoint, keys, name)
    const { origin, size, root } = checkpoint
    return { ...checkpoint, summary: { origin, size, root: root.toString("base64"), signedBy } }
  })

type Log = Pick<Checkpoint, "origin" | "size" | "root">

/** Completes a sentence about `older`, unless `newer` is the same log with only entries added. */
export const whyNotExtended = (older: Log, newer: Log, proof: ReadonlyArray<Hash>): string | undefined => {
  if (older.origin !== newer.origin) return `is of the log ${older.origin}, and this is ${newer.origin}`
  if (older.size > newer.size) return `covers ${older.size} entries, and only ${newer.size} are left`
  const holds =
    older.size === 0 ? older.root.equals(emptyRoot) && proof.length === 0 : isConsistent(older, newer, proof)
  return holds ? undefined : `covers ${older.size} entries that are not the first ${older.size} of this log`
}
