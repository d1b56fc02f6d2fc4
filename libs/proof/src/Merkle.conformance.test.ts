import { conformanceText } from "@countersign/testing/conformance"
import { Either } from "effect"
import { describe, expect, it } from "vitest"
import { readPublicKeys } from "./Keys.js"
import { Frontier, isConsistent, isIncluded, leafHash } from "./Merkle.js"
import { readNote, signersOf, writeNote } from "./Note.js"

const json = (path: string) => JSON.parse(conformanceText(path))
const bytes = (text: string | null) => Buffer.from(text ?? "", "base64")
const path = (proof: Array<string> | null) => (proof ?? []).map(bytes)

it("has the known root at every size", () => {
  const { leafInputsHex, rootHashesHexBySize } = json("merkle/roots.json")
  const tree = new Frontier()
  const roots = [tree.root()]
  for (const input of leafInputsHex) {
    tree.append(leafHash(Buffer.from(input, "hex")))
    roots.push(tree.root())
  }
  expect(roots.map((root) => root.toString("hex"))).toEqual(Object.values(rootHashesHexBySize))
})

describe("inclusion", () => {
  it.each(json("merkle/inclusion.json"))("$source: $desc", (given) => {
    const tree = { size: given.treeSize, root: bytes(given.root) }
    expect(isIncluded(bytes(given.leafHash), given.leafIdx, path(given.proof), tree)).toBe(!given.wantErr)
  })
})

describe("consistency", () => {
  it.each(json("merkle/consistency.json"))("$source: $desc", ({ size1, size2, root1, root2, proof, wantErr }) => {
    const holds = isConsistent({ size: size1, root: bytes(root1) }, { size: size2, root: bytes(root2) }, path(proof))
    expect(holds).toBe(!wantErr)
  })
})

it("verifies the specification's signed note, and not with a letter changed", () => {
  const { vkey, note } = json("signed-note/signed-note-example.json")
  const keys = Either.getOrThrow(readPublicKeys(vkey))
  const signers = (text: string) => Either.flatMap(readNote(text, "It"), (read) => signersOf(read, keys, "It"))
  expect(signers(note)).toEqual(Either.right([vkey.split("+").slice(0, 2).join("+")]))
  expect(writeNote(Either.getOrThrow(readNote(note, "It")))).toBe(note)
  expect(Either.isLeft(signers(`x${note.slice(1)}`))).toBe(true)
})
