// The real clients, run without a terminal against a scripted model.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { once } from "node:events"
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs"
import { networkInterfaces } from "node:os"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { repositoryRoot } from "@countersign/testing"
import { onTestFinished } from "vitest"
import { type Script, startModel, type ToolCall } from "./model.fixture.js"

export interface Desk {
  readonly project: string
  readonly home: string
}

const packages = join(repositoryRoot, "apps/cli/agents/node_modules")

/** With nothing of this process's environment, and no way off the machine. */
const start = (
  { project, home }: Desk,
  [script, ...args]: ReadonlyArray<string>,
  env: Record<string, string>
): ChildProcessWithoutNullStreams => {
  if (Object.keys(networkInterfaces()).join() !== "lo" || process.env.COUNTERSIGN_TEST_ISOLATED !== "1")
    throw new Error("A real client runs only in a network namespace of its own. Use `npm run test:agents`.")
  const child = spawn(process.execPath, [join(packages, script!), ...args], {
    cwd: project,
    env: { HOME: home, TMPDIR: home, PATH: `${dirname(process.execPath)}:/usr/bin:/bin`, ...env },
    detached: true
  })
  // Each is a launcher, with the client as its child.
  onTestFinished(() => void (child.exitCode === null && child.signalCode === null && process.kill(-child.pid!, 9)))
  return child
}

const write = (path: string, text: string): void => {
  mkdirSync(dirname(path), { recursive: true })
  appendFileSync(path, text)
}

export interface Client {
  readonly name: string
  /** Does what its user would do when the client asks for trust. */
  readonly trust: (desk: Desk) => Promise<void>
  /** With the client's own prompts off, so that only the hook stands in the way. */
  readonly command: (url: string) => readonly [ReadonlyArray<string>, Record<string, string>]
  readonly shell: (line: string) => ToolCall
  readonly write: (path: string, line: string) => ToolCall
}

export const claudeCode: Client = {
  name: "claude-code",
  trust: async () => {},
  command: (url) => [
    [
      "@anthropic-ai/claude-code/cli-wrapper.cjs",
      ...["-p", "Go.", "--permission-mode", "default", "--allowedTools", "Bash,Edit,Write,Read,Glob,Grep"]
    ],
    { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "dummy", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" }
  ],
  shell: (command) => ({ name: "Bash", input: { command, description: crypto.randomUUID() } }),
  write: (file_path, line) => ({ name: "Write", input: { file_path, content: `${line}\n` } })
}

const codexProgram = "@openai/codex/bin/codex.js"
const offline = ["features.plugins=false", "features.apps=false", "analytics.enabled=false"]
const settings = (all: ReadonlyArray<string>): ReadonlyArray<string> => all.flatMap((setting) => ["-c", setting])

export const codex: Client = {
  name: "codex",
  // Its /hooks screen does the same: it lists the hooks, and saves the hash of each under its key.
  trust: async (desk) => {
    const config = join(desk.home, ".codex/config.toml")
    write(config, `[projects.${JSON.stringify(desk.project)}]\ntrust_level = "trusted"\n`)
    const server = start(desk, [codexProgram, ...settings(offline), "app-server"], {})
    const send = (message: object) => server.stdin.write(`${JSON.stringify(message)}\n`)
    send({ id: 1, method: "initialize", params: { clientInfo: { name: "test", version: "1" } } })
    for await (const line of createInterface(server.stdout)) {
      const { id, result } = JSON.parse(line)
      if (id === 1) send({ id: 2, method: "hooks/list", params: { cwds: [desk.project] } })
      if (id !== 2) continue
      for (const { key, currentHash } of result.data[0].hooks)
        write(config, `[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "${currentHash}"\n`)
      server.stdin.end()
    }
  },
  command: (url) => [
    [
      codexProgram,
      ...["exec", "--skip-git-repo-check", "-s", "danger-full-access", "-m", "gpt-5.5"],
      ...settings([
        ...offline,
        "model_provider=mock",
        `model_providers.mock={ name = "mock", base_url = "${url}/v1", env_key = "MOCK_KEY" }`
      ]),
      "Go."
    ],
    { MOCK_KEY: "dummy" }
  ],
  shell: (cmd) => ({ name: "exec_command", input: { cmd, login: false } }),
  write: (path, line) => ({
    name: "apply_patch",
    input: `*** Begin Patch\n*** Add File: ${path}\n+${line}\n*** End Patch\n`
  })
}

export const gemini: Client = {
  name: "gemini",
  trust: async ({ project, home }) => {
    write(join(home, ".gemini/trustedFolders.json"), JSON.stringify({ [project]: "TRUST_FOLDER" }))
    const settings = {
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false }
    }
    writeFileSync(join(home, ".gemini/settings.json"), JSON.stringify(settings))
  },
  command: (url) => [
    ["@google/gemini-cli/bundle/gemini.js", "--yolo", "-m", "gemini-2.5-pro", "-p", "Go."],
    { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "dummy", GEMINI_CLI_NO_RELAUNCH: "true" }
  ],
  shell: (command) => ({ name: "run_shell_command", input: { command, description: crypto.randomUUID() } }),
  write: (file_path, line) => ({ name: "write_file", input: { file_path, content: `${line}\n` } })
}

/** One session. Says whether the client let the script run to its end, and gives what the client printed. */
export const converse = async (
  client: Client,
  desk: Desk,
  script: Script,
  adapt = (args: ReadonlyArray<string>) => args
): Promise<{ ended: boolean; output: string }> => {
  const model = await startModel(script)
  const [args, env] = client.command(model.url)
  const child = start(desk, adapt(args), env)
  let output = ""
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text))
  child.stdin.end()
  await once(child, "close")
  return { ended: model.close(), output }
}
