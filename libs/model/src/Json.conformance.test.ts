import {
  conformanceFiles,
  conformanceJsonLines,
  conformanceLines,
  conformanceText
} from "@countersign/testing/conformance"
import { Either } from "effect"
import { describe, expect, it } from "vitest"
import { commandFingerprint, type SelectedAction } from "./Action.js"
import { fingerprint, type Json, snapshotJson } from "./Json.js"

const canonical = (value: unknown) => Either.getOrThrow(snapshotJson(value, { name: "value" }))

describe("RFC 8785", () => {
  // From both folders, so that half a pair fails.
  const pairs = new Set([...conformanceFiles("jcs/input"), ...conformanceFiles("jcs/output")])

  it.each([...pairs])("%s", (name) => {
    expect(canonical(JSON.parse(conformanceText(`jcs/input/${name}`)))).toBe(conformanceText(`jcs/output/${name}`))
  })

  it.each(conformanceLines("jcs/es6-numbers-sample.csv"))("number %s", (line) => {
    const [bits, expected] = line.split(",")
    expect(canonical(Buffer.from(bits!.padStart(16, "0"), "hex").readDoubleBE())).toBe(expected)
  })
})

interface Case {
  name: string
  input: Record<"actionName" | "actionVersion" | "targetType" | "targetId", string> & { commandInput: Json }
  fingerprint: string
}

describe("fingerprints", () => {
  const cases = conformanceJsonLines<Case>("fingerprint/voyant.jsonl")

  it.each(cases)("$name", ({ input, fingerprint: expected }) => {
    expect(Either.getOrThrow(fingerprint(input))).toBe(expected)
  })

  // An approval is bound to its policy in fields of its own, so a command's fingerprint takes no policy inputs.
  // And every command has an input.
  const commands = cases.filter(({ input }) => "commandInput" in input && !("policyInputs" in input))

  it.each(commands)("$name, as a command", (given) => {
    const { actionName: name, actionVersion: version, targetType, targetId, commandInput } = given.input
    const action = { name, version, targetType } as SelectedAction
    expect(commandFingerprint(action, targetId, canonical(commandInput))).toBe(given.fingerprint)
  })
})
