import { randomUUID } from "node:crypto"
import type { Cli } from "@countersign/testing"

const shapes = {
  "claude-code": { before: "PreToolUse", after: "PostToolUse", tool: "Bash" },
  codex: { before: "PreToolUse", after: "PostToolUse", tool: "Bash" },
  gemini: { before: "BeforeTool", after: "AfterTool", tool: "run_shell_command" }
}

/** A client's side of the built hook. `flags` go on its command line. */
export const agentOf = (client: keyof typeof shapes, { cwd, run }: Cli, ...flags: ReadonlyArray<string>) => {
  const { before, after, tool } = shapes[client]
  const eventFor = (command: string) => ({
    hook_event_name: before,
    session_id: "session-1",
    cwd,
    tool_name: tool,
    tool_input: { command, description: randomUUID() },
    ...(client !== "gemini" && { tool_use_id: randomUUID() })
  })

  /** `runs` is what the client would do: only status 2 or a denial stops its tool. */
  const send = async (event: object | string, ...more: ReadonlyArray<string>) => {
    const text = typeof event === "string" ? event : JSON.stringify(event)
    const { status, stdout, stderr } = await run(["hook", client, ...flags, ...more], text)
    const answer = status === 0 && stdout ? JSON.parse(stdout) : undefined
    const { permissionDecision = answer?.decision, permissionDecisionReason = answer?.reason } =
      answer?.hookSpecificOutput ?? {}
    return {
      status,
      answer,
      runs: status !== 2 && permissionDecision !== "deny",
      reason: status === 2 ? stderr : permissionDecisionReason,
      report: (rest = {}) => send({ ...Object(event), hook_event_name: after, tool_response: {}, ...rest })
    }
  }

  return { eventFor, send, shell: (command: string, ...more) => send(eventFor(command), ...more) }
}
