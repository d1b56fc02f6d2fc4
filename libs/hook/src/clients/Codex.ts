import { type Dialect, type Intent, ranUnseen } from "../Dialect.js"
import { optionalTextAt, textAt, type ToolEvent } from "../Event.js"
import { otherTool, permission } from "./Common.js"

/** Codex trims a line before it looks for a header. A line of content that looks like one only adds a path. */
const pathsIn = (patch: string): ReadonlyArray<string> =>
  patch
    .split("\n")
    .flatMap(
      (line) => /^[\s\x85]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)/s.exec(line)?.[1]?.trimEnd() ?? []
    )

const intentOf = (event: ToolEvent): Intent => {
  const { input } = event
  switch (event.tool) {
    case "Bash":
      return { kind: "shell", command: textAt(input, "command"), folder: optionalTextAt(input, "workdir") }
    case "apply_patch": {
      const patch = textAt(input, "command")
      return { kind: "write", paths: pathsIn(patch), details: { patch } }
    }
    case "view_image":
      return { kind: "read", paths: [textAt(input, "path")] }
    default:
      return otherTool(event)
  }
}

export const codex: Dialect = {
  name: "codex",
  title: "Codex CLI",
  before: "PreToolUse",
  after: ["PostToolUse"],
  intentOf,
  callIdOf: ({ raw }) => optionalTextAt(raw, "tool_use_id"),
  reportOf: () => ranUnseen("Codex says that it ran, and not how it ended."),
  allow: () => undefined,
  deny: (reason) => permission("deny", reason),
  stop: (reason) => permission("deny", reason)
}
