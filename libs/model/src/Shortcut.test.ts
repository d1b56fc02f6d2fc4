import { anEntry, mutantValues } from "@countersign/testing"
import { Option, Schema } from "effect"
import { expect, it } from "vitest"
import { EntryInput } from "./EntryInput.js"
import { declined, shortcutFor, strictly } from "./Shortcut.js"

const full = anEntry({
  status: "failed",
  summary: "",
  internalRequest: true,
  reportedAt: "2026-01-02 03:04:05+01:00",
  amendsActionId: "0000000A-0000-7000-8000-000000000000",
  sessionId: null,
  mutationDetail: { reversalKind: "none", commandInputRef: "ref" },
  sensitiveReadDetail: { disclosedFieldSet: ["a"] },
  payloads: [{ payloadKind: "kind", storageRef: "ref" }]
})

it("decodes what Schema decodes, to the same value, and declines the rest", () => {
  const [shortcut, decode] = [shortcutFor(EntryInput.ast), Schema.decodeUnknownOption(EntryInput, strictly)]
  const inputs = [
    full,
    { ...full, id: "1" },
    { ...full, [Symbol()]: 1 },
    Object.create(full),
    ...mutantValues(full, 1000)
  ]
  const expected = inputs.map((input) => Option.getOrElse(decode(input), () => declined))
  expect(inputs.map(shortcut)).toStrictEqual(expected)
  expect(expected.filter((value) => value !== declined).length).toBeGreaterThan(50)
})

it("copies its input, so that a later change does not get past the check", () => {
  expect(shortcutFor(EntryInput.ast)(full).mutationDetail).not.toBe(full.mutationDetail)
})
