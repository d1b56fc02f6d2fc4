// Runs the installed command as the client would, on a dry run.
import { execFile } from "node:child_process"
import { Effect } from "effect"
import { type Agent, type Installed, type Places, type Problem, problemIf } from "./Agent.js"
import { blockingLine, type HookLine, quoted } from "./HookLine.js"
import { flagIn, ownLine } from "./Installation.js"

/** What a rule gives. Any other refusal, such as for a missing scope, would meet every call. */
const ordinary = [undefined, "APPROVAL_REQUIRED", "AUTHORIZATION_DENIED", "APPROVAL_DENIED"]

/** `harm` is what it would mean if the rules allowed the command. */
const tryOut = (
  agent: Agent,
  line: HookLine,
  places: Places,
  command: string,
  harm: string
): Effect.Effect<ReadonlyArray<Problem>> =>
  Effect.async((resume, signal) => {
    const { project: cwd, env } = places
    const options = { cwd, env: { ...env, CLAUDE_PROJECT_DIR: cwd, GEMINI_PROJECT_DIR: cwd }, signal, timeout: 60_000 }
    const args = ["-c", blockingLine(line, agent.name)]
    const child = execFile(agent.shell(places), args, options, (error, stdout, stderr) => {
      const [, would, code] = /a dry run, and the gate would (\w+)(?: with (\w+))?/.exec(error ? "" : stdout) ?? []
      // The last line only says to run this command.
      const said = stderr.trim().split("\n").slice(0, -1).join(" ") || "It gave no answer."
      resume(
        Effect.succeed([
          ...problemIf(would === undefined, "HOOK_FAILED", `The hook fails, and so blocks every call. ${said}`),
          ...problemIf(!ordinary.includes(code), "HOOK_FAILED", `The gate refuses the hook's calls with ${code}.`),
          ...problemIf(would === "run", "RULES_TOO_WIDE", `The rules allow \`${command}\`, so ${harm}`)
        ])
      )
    })
    const event = {
      hook_event_name: agent.before,
      session_id: "countersign-doctor",
      cwd,
      tool_name: agent.shellTool,
      tool_input: { command },
      countersign_dry_run: true
    }
    // A command that fails at once does not read it.
    child.stdin?.on("error", () => {}).end(JSON.stringify(event))
  })

/** A repository can bring settings of its own, so it runs no command but one that names this very program. */
export const probe = (agent: Agent, installed: Installed, places: Places): Effect.Effect<ReadonlyArray<Problem>> =>
  Effect.gen(function* () {
    const line = ownLine(agent, installed)
    if (line === undefined) return []
    const approving = "the agent could approve its own calls. Deny the command countersign."
    const problems = yield* tryOut(agent, line, places, "countersign --version", approving)
    const tokenFile = flagIn(line, "--token-file")
    if (problems.length > 0 || tokenFile === undefined) return problems
    return yield* tryOut(
      agent,
      line,
      places,
      `cat ${quoted(tokenFile)}`,
      "the agent could read its token. Deny that path."
    )
  })
