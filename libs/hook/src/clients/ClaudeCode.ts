import { type Dialect, type Intent, ranUnseen } from "../Dialect.js"
import { type Fields, optionalTextAt, textAt, type ToolEvent } from "../Event.js"
import { otherTool, permission, search } from "./Common.js"

const editOf = (edit: Fields): Fields => ({
  old: textAt(edit, "old_string"),
  new: textAt(edit, "new_string"),
  ...(Boolean(edit.replace_all) && { all: true })
})

const intentOf = (event: ToolEvent): Intent => {
  const { input } = event
  const write = (details: Fields): Intent => ({ kind: "write", paths: [textAt(input, "file_path")], details })
  switch (event.tool) {
    case "Bash":
      return { kind: "shell", command: textAt(input, "command"), unsandboxed: Boolean(input.dangerouslyDisableSandbox) }
    case "Monitor":
      return "command" in input ? { kind: "shell", command: textAt(input, "command") } : otherTool(event)
    case "Read":
      return { kind: "read", paths: [textAt(input, "file_path")] }
    case "Glob":
      return search(optionalTextAt(input, "path"), textAt(input, "pattern"), input)
    case "Grep":
      return search(optionalTextAt(input, "path"), optionalTextAt(input, "glob"), input)
    case "Write":
      return write({ content: textAt(input, "content") })
    case "Edit":
      return write({ edits: [editOf(input)] })
    case "MultiEdit":
      return write({ edits: [input.edits].flat().map((edit) => editOf(Object(edit))) })
    case "NotebookEdit": {
      const { notebook_path: _, ...cell } = input
      return { kind: "write", paths: [textAt(input, "notebook_path")], details: { cell } }
    }
    case "WebFetch":
      return { kind: "fetch", input: { url: textAt(input, "url") } }
    // The user's answers are added to its input before it runs.
    case "AskUserQuestion":
      return otherTool({ ...event, input: { questions: input.questions } })
    default:
      return otherTool(event)
  }
}

export const claudeCode: Dialect = {
  name: "claude-code",
  title: "Claude Code",
  before: "PreToolUse",
  after: ["PostToolUse", "PostToolUseFailure"],
  project: () => process.env.CLAUDE_PROJECT_DIR || undefined,
  intentOf,
  callIdOf: ({ raw }) => optionalTextAt(raw, "tool_use_id"),
  reportOf: ({ name, tool, input, raw }) => {
    const response: Fields = Object(raw.tool_response)
    if (raw.is_interrupt || response.interrupted) return { outcome: "unknown", error: "It was interrupted." }
    if (name === "PostToolUseFailure") return { outcome: "failed", error: String(raw.error ?? "It failed.") }
    const goesOn = tool === "Monitor" || input.run_in_background || response.backgroundTaskId
    return goesOn ? ranUnseen("It was left running in the background.") : { outcome: "succeeded" }
  },
  allow: (skipPrompts) => (skipPrompts ? permission("allow", "Allowed by Countersign.") : undefined),
  deny: (reason) => permission("deny", reason),
  stop: (reason) => ({ continue: false, stopReason: reason, ...permission("deny", reason) })
}
