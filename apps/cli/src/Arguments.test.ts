import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as NodeContext from "@effect/platform-node/NodeContext"
import { Effect, Either } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { arrange, split } from "./Arguments.js"
import { approvals } from "./commands/approvals.js"
import { entries, timeline } from "./commands/entries.js"
import { exportEntries } from "./commands/export.js"
import { verify } from "./commands/verify.js"
import { readNoteFile } from "./Evidence.js"

const root = { name: "countersign", summary: "", commands: [entries, timeline, approvals] }

const read = (line: string): string =>
  Either.match(arrange(split(root, line.split(" "))), {
    onLeft: ({ message }) => message,
    onRight: ([{ name }, args]) => [name, ...args].join(" ")
  })

it.each([
  ["--org a entries --json list --limit=5", "list --org a --json --limit 5 --"],
  ["--org list entries show x", "show --org list -- x"],
  ["timeline order --json 1", "timeline --json -- order 1"],
  ["timeline order -- --odd", "timeline -- order --odd"],
  ["approvals deny x -y --comment=--no", "deny -y --comment --no -- x"],
  ["timeline order --jsno", "Unknown option --jsno. Did you mean --json?"],
  ["approvals deny x --reason no", "Unknown option --reason. Did you mean --comment?"],
  ["entries list --yes", "Unknown option --yes."],
  ["entries lst", "Unknown command lst. Did you mean list?"],
  ["entries", "Name a command: list, search, show, explain."],
  ["approvals deny x --comment --yes", "--comment needs a value: --comment=TEXT."],
  ["approvals deny x --yes=false", "--yes takes no value."],
  ["entries list --org a --organization-id b", "--organization-id is given twice. It takes one ID."]
])("reads %s", (line, expected) => {
  expect(read(line)).toBe(expected)
})

it.each([
  ["--webhook nowhere", exportEntries, "--webhook must be an http or https URL."],
  ["--key junk", verify, "A public key must be"],
  ["--bundle bundle.json", verify, "Give --key"]
])("takes %s for wrong usage, before it opens anything", async (line, { run }, message) => {
  const failure = await Effect.runPromise(Effect.flip(Effect.provide(run(line.split(" ")), NodeContext.layer)))
  expect(failure).toMatchObject({ _tag: "WrongUsage", message: expect.stringContaining(message) })
})

it("reads a checkpoint as text or in JSON, but not out of a bundle", async () => {
  const folder = mkdtempSync(join(tmpdir(), "countersign-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const kept = (text: string) => {
    writeFileSync(join(folder, "kept"), text)
    return Effect.runPromise(readNoteFile(join(folder, "kept")))
  }
  const checkpoint = "log\n0\nroot\n"
  const bundle = JSON.stringify({ checkpoint, entries: [] })
  expect([await kept(checkpoint), await kept(JSON.stringify({ checkpoint }))]).toEqual([checkpoint, checkpoint])
  expect(await kept(bundle)).toBe(bundle)
})
