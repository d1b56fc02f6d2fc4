import { type Dialect, type Intent, ranUnseen } from "../Dialect.js"
import { isFields, optionalTextAt, textAt, type ToolEvent } from "../Event.js"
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
      return { kind: "shell", command: textAt(input, "command") }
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
  // An event's `cwd` is the `workdir` that the model gave. The hook itself is started in the session's folder.
  project: () => process.cwd(),
  intentOf,
  callIdOf: ({ raw }) => optionalTextAt(raw, "tool_use_id"),
  reportOf: ({ raw: { tool_response: response } }, { kind }) => {
    if (kind === "mcp" && isFields(response))
      return response.isError ? { outcome: "failed", error: "The tool reported an error." } : { outcome: "succeeded" }
    // For a patch this line is Codex's own. For a shell command, all of the response is what the command printed.
    if (kind === "write" && String(response).startsWith("Exit code: 0\n")) return { outcome: "succeeded" }
    return ranUnseen("Codex says that it ran, and not how it ended.")
  },
  // Codex takes `permissionDecision: "allow"` or `continue: false` for a broken answer, and then ignores a denial too.
  allow: () => undefined,
  deny: (reason) => permission("deny", reason),
  stop: (reason) => permission("deny", reason)
}
