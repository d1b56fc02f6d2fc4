import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Effect, Either } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { parse, split } from "./Arguments.js"
import { cli } from "./cli.fixture.js"
import { readNoteFile } from "./Evidence.js"
import { countersign } from "./Tree.js"

const read = (line: string): string | object =>
  Either.match(parse(split(countersign, line.split(" "))), {
    onLeft: ({ message }) => message,
    onRight: ({ command, input, common }) => ({ command: command.name, ...input, ...common })
  })

it.each([
  ["--org a entries --json list --limit=5", { command: "list", organizationId: "a", json: true, limit: 5 }],
  ["--org list entries show x", { command: "show", organizationId: "list", json: false, id: "x" }],
  ["timeline order --json 1", { command: "timeline", json: true, targetType: "order", targetId: "1" }],
  ["timeline order -- --odd", { targetType: "order", targetId: "--odd" }],
  ["approvals deny x -y --comment=--no", { command: "deny", approvalId: "x", yes: true, comment: "--no" }],
  ["record", { command: "record", file: undefined }],
  [
    "gateway --allow a --allow=b -- node --json x",
    { allow: ["a", "b"], hide: [], words: ["node", "--json", "x"], json: false }
  ]
])("reads %s", (line, expected) => {
  expect(read(line)).toMatchObject(expected)
})

it.each([
  ["timeline order", "Missing argument <ID>."],
  ["entries show x y z", "Unexpected argument: y z"],
  ["delegations grant --org=", "Give --to TYPE:ID. --org must not be empty."],
  ["timeline order --jsno", "Unknown option --jsno. Did you mean --json?"],
  ["approvals deny x --reason no", "Unknown option --reason. Did you mean --comment?"],
  ["entries list --yes", "Unknown option --yes."],
  ["entries lst", "Unknown command lst. Did you mean list?"],
  ["entries", "Name a command: list, search, show, explain."],
  ["approvals deny x --comment --yes", "--comment needs a value: --comment=TEXT."],
  ["approvals deny x --yes=false", "--yes takes no value."],
  ["entries list --org a --organization-id b", "--organization-id is given twice. It takes one ID."]
])("refuses %s", (line, expected) => {
  expect(read(line)).toBe(expected)
})

it.each([
  ["export --webhook nowhere", "--webhook must be an http or https URL."],
  ["verify --key junk", "A public key must be"],
  ["verify --bundle bundle.json", "Give --key"]
])("takes %s for wrong usage, before it opens anything", async (line, message) => {
  const { run, cwd } = cli({})
  expect(await run(line.split(" "))).toMatchObject({ status: 2, stderr: expect.stringContaining(message) })
  expect(readdirSync(cwd)).toEqual([])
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
