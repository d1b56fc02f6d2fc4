// What a coding agent waits for before an allowed tool call, beside a Node.js that starts and does nothing.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { text } from "node:stream/consumers"
import { type Case, expectCount, keepBusy, type Timing } from "./Case.js"
import { program } from "./Program.js"
import type { Served } from "./Served.js"

const event = (): string =>
  JSON.stringify({
    hook_event_name: "PreToolUse",
    session_id: "bench",
    cwd: process.cwd(),
    tool_name: "Bash",
    tool_input: { command: "git status" },
    tool_use_id: crypto.randomUUID()
  })

/** A hook that lets a tool run says nothing. */
const runSilently = async (args: ReadonlyArray<string>, env: Record<string, string>): Promise<void> => {
  const child = spawn(process.execPath, args, { env })
  // The baseline does not read it.
  child.stdin.on("error", () => {}).end(event())
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")])
  if (status !== 0 || stdout !== "") throw new Error(`node ${args.join(" ")} exited with ${status}: ${stdout}${stderr}`)
}

export const hookCases = ({ agent, ledger }: Served, seconds: number): ReadonlyArray<Case> => {
  let env = {}
  const prepare = async (): Promise<void> => {
    const { url, token } = await agent()
    env = { COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: token }
  }
  const runs = (...args: ReadonlyArray<string>) => keepBusy(1, 3 * seconds, () => runSilently(args, env))
  const claims = async (): Promise<number> =>
    (await ledger.pool.query("select from countersign.entries where action_name = 'shell.run'")).rows.length

  const ours = async (): Promise<Timing> => {
    const before = await claims()
    const timing = await runs(program, "hook", "claude-code")
    expectCount("claims", await claims(), before + timing.latencies.length)
    return timing
  }
  return [{ name: "hook", callers: 1, prepare, ours, baseline: () => runs("-e", "0") }]
}
