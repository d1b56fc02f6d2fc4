// C2SP signed notes: a text, a blank line, and a line for each signature.
import { sign, verify } from "node:crypto"
import { Either } from "effect"
import type { PublicKey, SigningKey } from "./Keys.js"
import { notProved, type Proved } from "./NotProved.js"

export interface Signature {
  readonly name: string
  readonly id: string
  readonly bytes: Buffer
}

export interface Note {
  /** With its last newline. */
  readonly text: string
  /** None for a bare text, which the format does not call a note. */
  readonly signatures: ReadonlyArray<Signature>
}

export const noteBytes: number = 64 * 1024

/** Undefined unless the text is the one spelling of its bytes, which Buffer does not insist on. */
export const fromBase64 = (text: string): Buffer | undefined => {
  const bytes = Buffer.from(text, "base64")
  return bytes.toString("base64") === text ? bytes : undefined
}

export const labelOf = ({ name, id }: Signature | PublicKey): string => `${name}+${id}`

const readSignature = (line: string): Signature | undefined => {
  const [, name, encoded = ""] = /^— ([^\s+]+) (\S+)$/.exec(line) ?? []
  const bytes = fromBase64(encoded)
  return name && bytes && bytes.length > 4
    ? { name, id: bytes.toString("hex", 0, 4), bytes: bytes.subarray(4) }
    : undefined
}

/** Undoes what an editor or a shell does to a file. That gives a forger nothing: signatures cover the result. */
export const readNote = (given: string, name: string): Proved<Note> => {
  if (Buffer.byteLength(given) > noteBytes) return notProved(`${name} is larger than the limit of 64 KiB.`)
  const note = given.replaceAll("\r\n", "\n").trim()
  if (/[^\n -\u{10ffff}]/u.test(note) || !note.isWellFormed()) return notProved(`${name} holds a control character.`)
  const blank = note.lastIndexOf("\n\n")
  if (blank < 0) return Either.right({ text: `${note}\n`, signatures: [] })
  const signatures = note
    .slice(blank + 2)
    .split("\n")
    .map(readSignature)
  return signatures.every((signature) => signature !== undefined)
    ? Either.right({ text: note.slice(0, blank + 1), signatures })
    : notProved(`${name} has a line after its blank line that is not a signature.`)
}

export const writeNote = ({ text, signatures }: Note): string => {
  const line = ({ name, id, bytes }: Signature): string =>
    `— ${name} ${Buffer.concat([Buffer.from(id, "hex"), bytes]).toString("base64")}\n`
  return signatures.length === 0 ? text : `${text}\n${signatures.map(line).join("")}`
}

export const signNote = (text: string, keys: ReadonlyArray<SigningKey>): Note => ({
  text,
  signatures: keys.map(({ public: { name, id }, secret }) => ({
    name,
    id,
    bytes: sign(null, Buffer.from(text), secret)
  }))
})

/** Which of the keys signed it: at least one. Signatures by other keys are passed over. */
export const signersOf = (note: Note, keys: ReadonlyArray<PublicKey>, name: string): Proved<ReadonlyArray<string>> => {
  if (note.signatures.length === 0) return notProved(`${name} is unsigned.`)
  const signers = new Set<string>()
  for (const signature of note.signatures) {
    const known = keys.find((key) => labelOf(key) === labelOf(signature))
    if (known === undefined) continue
    if (!verify(null, Buffer.from(note.text), known.key, signature.bytes)) {
      return notProved(`${name} has a false signature by ${labelOf(known)}.`)
    }
    signers.add(labelOf(known))
  }
  if (signers.size > 0) return Either.right([...signers])
  const claimed = note.signatures.map(labelOf).join(", ")
  return notProved(
    `${name} is signed by none of the given keys. It names ${claimed}. After a rotation, give both keys.`
  )
}
