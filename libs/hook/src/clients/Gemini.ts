import { type Dialect, type Intent, ranUnseen } from "../Dialect.js"
import { type Fields, isFields, optionalTextAt, textAt, type ToolEvent } from "../Event.js"
import { search } from "./Common.js"

const intentOf = ({ tool, input, raw: { mcp_context: mcp } }: ToolEvent): Intent => {
  if (isFields(mcp)) return { kind: "mcp", server: textAt(mcp, "server_name"), tool: textAt(mcp, "tool_name"), input }
  const folder = (): string | undefined => optionalTextAt(input, "dir_path")
  const write = (details: Fields): Intent => ({ kind: "write", paths: [textAt(input, "file_path")], details })
  switch (tool) {
    case "run_shell_command":
      return { kind: "shell", command: textAt(input, "command"), folder: folder() }
    case "read_file":
      return { kind: "read", paths: [textAt(input, "file_path")] }
    case "list_directory":
      return { kind: "read", paths: [folder() ?? "."] }
    case "glob":
      return search(folder(), textAt(input, "pattern"), input)
    case "grep_search":
      return search(folder(), optionalTextAt(input, "include_pattern"), input)
    case "write_file":
      return write({ content: textAt(input, "content") })
    case "replace": {
      const all = Boolean(input.allow_multiple) && { all: true }
      return write({ edits: [{ old: textAt(input, "old_string"), new: textAt(input, "new_string"), ...all }] })
    }
    case "web_fetch":
      return { kind: "fetch", input }
    default:
      return { kind: "other", tool, input }
  }
}

export const gemini: Dialect = {
  name: "gemini",
  title: "Gemini CLI",
  before: "BeforeTool",
  after: ["AfterTool"],
  projectVariable: "GEMINI_PROJECT_DIR",
  intentOf,
  callIdOf: () => undefined,
  reportOf: ({ raw }, { kind }) => {
    const { error }: Fields = Object(raw.tool_response)
    if (error) return { outcome: "failed", error: String(Object(error).message ?? error) }
    // The exit status is only in the text, beside what the command itself has printed.
    return kind === "shell" ? ranUnseen("Gemini says that it ran, and not how it ended.") : { outcome: "succeeded" }
  },
  allow: () => undefined,
  deny: (reason) => ({ decision: "deny", reason }),
  stop: (reason) => ({ decision: "deny", reason, continue: false, stopReason: reason })
}
