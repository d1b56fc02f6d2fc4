import { isAbsolute, join } from "node:path"
import type { Intent } from "../Dialect.js"
import type { Fields, ToolEvent } from "../Event.js"

/** A tool that has no action of its own. Claude Code and Codex name an MCP server's `mcp__SERVER__TOOL`. */
export const otherTool = ({ tool: name, input }: ToolEvent): Intent => {
  const [, server, tool] = /^mcp__(.+?)__(.+)$/s.exec(name) ?? []
  return server && tool ? { kind: "mcp", server, tool, input } : { kind: "other", tool: name, input }
}

/** A search reads a folder, and its file pattern can lead out of that or name a file in it. */
export const search = (folder: string | undefined = ".", pattern: string | undefined = "", details: Fields): Intent => {
  const wild = pattern.search(/[*?[{]/)
  const fixed = wild < 0 ? pattern : pattern.slice(0, pattern.lastIndexOf("/", wild) + 1)
  const mayGoAnywhere = wild >= 0 && /\.\.|[{,][/~]/.test(pattern.slice(fixed.length))
  const reached = mayGoAnywhere ? "/" : isAbsolute(fixed) || fixed.startsWith("~") ? fixed : join(folder, fixed)
  const leaves = mayGoAnywhere || /^[/~]|\.\./.test(fixed)
  const named = pattern === "" ? [] : [/^[/~]/.test(pattern) ? pattern : join(folder, pattern)]
  return { kind: "read", paths: leaves ? [folder, reached] : [folder], named, details: { search: details } }
}

export const permission = (permissionDecision: "allow" | "deny", permissionDecisionReason: string): object => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision, permissionDecisionReason }
})
