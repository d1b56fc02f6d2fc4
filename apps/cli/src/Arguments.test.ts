import { Either } from "effect"
import { expect, it } from "vitest"
import { arrange, split } from "./Arguments.js"
import { approvals } from "./commands/approvals.js"
import { entries, timeline } from "./commands/entries.js"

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
