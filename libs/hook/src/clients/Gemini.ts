import { existsSync } from "node:fs"
import { isAbsolute, join } from "node:path"
import { type Dialect, type Intent, ranUnseen } from "../Dialect.js"
import { type Fields, isFields, optionalTextAt, textAt, type ToolEvent } from "../Event.js"
import { search } from "./Common.js"

const decoded = (path: string): string => {
  try {
    return decodeURIComponent(path)
  } catch {
    return path
  }
}

/** Gemini decodes `%2e` in a path, up to three times on its way, and may drop an `@` from its start. */
const readingsOf = (path: string): ReadonlyArray<string> =>
  [path, path.replace(/^@[/\\]*/, "")].flatMap((text) =>
    [1, 2, 3].reduce((all) => [...all, decoded(all.at(-1) as string)], [text])
  )

const asWritten = ({ tool, cwd, input: given, raw: { mcp_context: mcp } }: ToolEvent): Intent => {
  // Gemini adds this to every tool, for the order of the calls in one turn.
  const { wait_for_previous: _, ...input } = given
  if (isFields(mcp)) return { kind: "mcp", server: textAt(mcp, "server_name"), tool: textAt(mcp, "tool_name"), input }
  const folder = (): string | undefined => optionalTextAt(input, "dir_path")
  const write = (details: Fields): Intent => ({ kind: "write", paths: [textAt(input, "file_path")], details })
  switch (tool) {
    case "run_shell_command":
      return {
        kind: "shell",
        command: textAt(input, "command"),
        folder: folder(),
        unsandboxed: Boolean(input.additional_permissions)
      }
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
      const path = textAt(input, "file_path")
      // Gemini would search the project for a file whose path ends like this one, and edit that.
      if (input.old_string !== "" && !isAbsolute(path) && !existsSync(join(cwd, path)))
        throw new Error("There is no file at file_path. Give its absolute path.")
      const all = Boolean(input.allow_multiple) && { all: true }
      return write({ edits: [{ old: textAt(input, "old_string"), new: textAt(input, "new_string"), ...all }] })
    }
    case "web_fetch":
      return { kind: "fetch", input }
    default:
      return { kind: "other", tool, input }
  }
}

const intentOf = (event: ToolEvent): Intent => {
  const intent = asWritten(event)
  return "paths" in intent ? { ...intent, paths: [...new Set(intent.paths.flatMap(readingsOf))] } : intent
}

export const gemini: Dialect = {
  name: "gemini",
  title: "Gemini CLI",
  before: "BeforeTool",
  after: ["AfterTool"],
  project: () => process.env.GEMINI_PROJECT_DIR || undefined,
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
