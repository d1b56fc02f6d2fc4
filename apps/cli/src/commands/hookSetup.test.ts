import * as fs from "node:fs"
import { dirname, join } from "node:path"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import type { Agent, Problem } from "../agents/Agent.js"
import { claudeCode } from "../agents/ClaudeCode.js"
import { codex } from "../agents/Codex.js"
import { gemini } from "../agents/Gemini.js"
import { allSettings, problemsOf } from "../agents/Installation.js"
import { cli } from "../cli.fixture.js"
import { ownHome } from "../agents/home.fixture.js"

const desk = (more: Record<string, string> = {}) => {
  const env = { ...ownHome(), ...more }
  const { cwd, run, json } = cli(env)
  const at = (path: string) => (path.startsWith("~/") ? join(env.HOME, path.slice(2)) : join(cwd, path))
  const read = (path: string) => fs.readFileSync(at(path), "utf8")
  const write = (path: string, content: string | Buffer | object) => {
    fs.mkdirSync(dirname(at(path)), { recursive: true })
    fs.writeFileSync(
      at(path),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content)
    )
  }
  const install = (...args: Array<string>) => json(["hook", "install", ...args])
  const problems = (agent: Agent): Promise<ReadonlyArray<Problem>> => {
    const places = { project: cwd, home: env.HOME, env, system: at("system") }
    return Effect.runPromise(Effect.flatMap(allSettings(agent, places), (all) => problemsOf(agent, all, places)))
  }
  return { cwd, run, json, at, read, write, install, problems }
}

const local = ".claude/settings.local.json"

describe("hook install", () => {
  it.each([
    ["claude-code", local, "~/.claude/settings.json", "PreToolUse", 330],
    ["codex", ".codex/hooks.json", "~/.codex/hooks.json", "PreToolUse", 330],
    ["gemini", ".gemini/settings.json", "~/.gemini/settings.json", "BeforeTool", 330_000]
  ])("gives %s a timeout in its unit, and absolute paths", async (name, ofProject, ofUser, event, timeout) => {
    const { at, read, install } = desk()
    await install(name, "--wait", "5m")
    await install(name, "--user")
    const hookIn = (file: string) => JSON.parse(read(file)).hooks[event][0].hooks[0]
    expect(hookIn(ofProject).timeout).toBe(timeout)
    expect(hookIn(ofProject).command).toContain(` COUNTERSIGN_DATA_DIR=${at(".countersign")} ${process.execPath} /`)
    expect(hookIn(ofProject).command).toContain(`--rules ${at("countersign.yaml")} --wait 300s --timeout 330s ||`)
    expect(hookIn(ofProject).command).toMatch(/ \|\| exit 2$/)
    expect(hookIn(ofUser).command).toContain(`--rules ${at("~/countersign.yaml")} --timeout 60s`)
  })

  it("can be run twice, shows no setting of the user's, and is undone to the byte", async () => {
    const { run, read, write, install } = desk()
    const theirs =
      '{\r\n  // Mine\r\n  "env": { "KEY": "s3cret" },\r\n  "hooks": { "BeforeTool": [{ "hooks": [] }] }\r\n}'
    write(".gemini/settings.json", theirs)
    const { stdout } = await run(["hook", "install", "gemini"])
    expect(stdout).toMatch(/^Changed .*settings.json:\n\+ BeforeTool .*\n\+ AfterTool /)
    expect(stdout).not.toContain("s3cret")
    const installed = read(".gemini/settings.json")
    expect(await install("gemini")).toMatchObject({ changes: [], starter: false })
    expect(read(".gemini/settings.json")).toBe(installed)
    await run(["hook", "uninstall", "gemini", "--dry-run"])
    expect(read(".gemini/settings.json")).toBe(installed)
    await run(["hook", "uninstall", "gemini"])
    expect(read(".gemini/settings.json")).toBe(theirs)
  })

  it("writes nothing in a dry run, or to uninstall what is not there", async () => {
    const { cwd, json, install } = desk()
    expect(await install("codex", "--dry-run")).toMatchObject({ starter: true, changes: { length: 2 } })
    expect(await json(["hook", "uninstall", "codex"])).toMatchObject({ changes: [] })
    expect(fs.readdirSync(cwd)).toEqual([])
  })

  it("writes through a link, even one to nothing, and keeps the mode", async () => {
    const { at, read, write, install } = desk()
    write("dotfiles/claude.json", "{}")
    fs.chmodSync(at("dotfiles/claude.json"), 0o662)
    for (const [link, target] of [
      [local, "../dotfiles/claude.json"],
      [".codex/hooks.json", "../dotfiles/codex.json"]
    ]) {
      fs.mkdirSync(dirname(at(link)))
      fs.symlinkSync(target, at(link))
    }
    await install("claude-code")
    await install("codex")
    expect(read("dotfiles/claude.json") + read("dotfiles/codex.json")).toMatch(/hook claude-code.*hook codex/s)
    expect(fs.statSync(at("dotfiles/claude.json")).mode & 0o777).toBe(0o662)
    expect(fs.readdirSync(at("dotfiles"))).toEqual(["claude.json", "codex.json"])
  })

  it.each([
    [local, '{\n  "a": 1\n  "b": 2\n}', "settings.local.json:3:3: this is not JSON (comma expected)"],
    [local, Buffer.from('{ "a": "\xe9" }', "latin1"), "utf-8"],
    ["countersign.yaml", "rules: 3", "countersign.yaml:1:"]
  ])("refuses a broken %s, and writes nothing", async (file, content, message) => {
    const { cwd, run, at, write } = desk()
    write(file, content)
    const files = fs.readdirSync(cwd, { recursive: true })
    expect(await run(["hook", "install", "claude-code"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(message)
    })
    expect(fs.readFileSync(at(file))).toEqual(Buffer.from(content))
    expect(fs.readdirSync(cwd, { recursive: true })).toEqual(files)
  })

  it("writes no token and no database password", async () => {
    const remote = desk({ COUNTERSIGN_URL: "http://127.0.0.1:1", COUNTERSIGN_TOKEN: "s3cret" })
    remote.write("token", "s3cret")
    expect(await remote.install("claude-code", "--token-file", "token")).toMatchObject({ rules: null })
    expect(remote.read(local)).toContain(`--url http://127.0.0.1:1 --token-file ${remote.at("token")} --timeout`)
    const direct = desk({ DATABASE_URL: "postgres://me:s3cret@127.0.0.1:1/db" })
    await direct.install("claude-code")
    expect(remote.read(local) + direct.read(local)).not.toMatch(/s3cret|DATABASE_URL/)
  })

  it.each([
    [["cursor"], "Unknown client cursor"],
    [["codex", "--project", "--user"], "not both"],
    [["codex", "--wait", "2d"], "at most 24 hours"],
    [["codex", "--url", "127.0.0.1:1"], "must start with http"],
    [["codex", "--url", "http://me:s3cret@127.0.0.1:1"], "no password"],
    [["codex", "--token-file", "s3cret"], "a file that exists"],
    [["gemini", "--skip-prompts"], "gemini --yolo"]
  ])("refuses %j", async (args, message) => {
    const { status, stderr } = await desk().run(["hook", "install", ...args])
    expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(message) })
    expect(stderr).not.toContain("s3cret")
  })
})

describe("the starter rules", () => {
  it("pass their own tests, and never replace the user's", async () => {
    const { json, read, write, install } = desk()
    await install("claude-code")
    expect(await json(["rules", "check"])).toMatchObject({ problems: [] })
    await json(["rules", "test"])
    write("countersign.yaml", "rules: []")
    await install("codex")
    expect(read("countersign.yaml")).toBe("rules: []")
  })

  it("deny this installation's own files, wherever they are", async () => {
    const { cwd, at, json, write, install } = desk()
    const [token, rules] = ["keys {a,b}/it's?", "my rules/agents.yaml"]
    write(token, "x")
    await install("codex", "--token-file", token, "--rules", rules)
    const explain = async (path: string) => {
      const input = JSON.stringify({ path: at(path), cwd, home: "/home/me" })
      return JSON.stringify(
        await json(["rules", "explain", "--rules", rules, "--action", "file.read", "--input", input])
      )
    }
    for (const path of [token, rules, ".codex/hooks.json"]) expect(await explain(path)).toContain('"answer":"deny"')
    expect(await explain("my rules/other.yaml")).toContain('"answer":"allow"')
  })
})

describe("what is still needed", () => {
  type Desk = ReturnType<typeof desk>
  const edit = (file: string, from: string, to: string) => (it: Desk) => it.write(file, it.read(file).replace(from, to))
  const put = (file: string, content: string | object) => (it: Desk) => it.write(file, content)
  const gemini_ = ".gemini/settings.json"
  const managed = process.platform === "darwin" ? "ClaudeCode" : "claude-code"

  it.each<[string, Agent, (it: Desk) => unknown, string]>([
    ["no hook", claudeCode, put(local, {}), "NOT_INSTALLED"],
    ["both levels", claudeCode, (it) => it.install("claude-code", "--user"), "INSTALLED_TWICE"],
    [
      "one written by hand too",
      claudeCode,
      put(".claude/settings.json", {
        hooks: { PreToolUse: [{ hooks: [{ command: "countersign hook claude-code" }] }] }
      }),
      "INSTALLED_TWICE"
    ],
    ["a short timeout", claudeCode, edit(local, '"timeout": 60', '"timeout": 30'), "TIMEOUT_TOO_SHORT"],
    ["seconds for milliseconds", gemini, edit(gemini_, "60000", "60"), "TIMEOUT_TOO_SHORT"],
    ["a matcher", claudeCode, edit(local, '"hooks": [', '"matcher": "Bash", "hooks": ['), "HOOK_CHANGED"],
    ["a hook in the background", claudeCode, edit(local, '"type"', '"async": true, "type"'), "HOOK_CHANGED"],
    ["a command that fails open", claudeCode, edit(local, " || exit 2", ""), "HOOK_CHANGED"],
    ["a comment", claudeCode, edit(local, "{", "{ // Mine"), "SETTINGS_IGNORED"],
    ["an unknown key", codex, edit(".codex/hooks.json", "{", '{ "mine": 1,'), "SETTINGS_IGNORED"],
    ["a linked worktree", codex, put(".git", "gitdir: /a/.git/worktrees/b"), "SETTINGS_IGNORED"],
    ["disableAllHooks", claudeCode, put("~/.claude/settings.json", { disableAllHooks: true }), "HOOKS_DISABLED"],
    [
      "a policy",
      claudeCode,
      put(`system/${managed}/managed-settings.json`, { allowManagedHooksOnly: true }),
      "HOOKS_DISABLED"
    ],
    ["a feature that is off", codex, put("~/.codex/config.toml", "[features]\nhooks = false"), "HOOKS_DISABLED"],
    ["a disabled name", gemini, put(`~/${gemini_}`, { hooksConfig: { disabled: ["Countersign"] } }), "HOOKS_DISABLED"],
    ["hooksConfig.enabled", gemini, put(`~/${gemini_}`, { hooksConfig: { enabled: false } }), "HOOKS_DISABLED"]
  ])("finds %s", async (_, agent, spoil, code) => {
    const it = desk()
    await it.install(agent.name)
    const codes = async () => (await it.problems(agent)).map(({ code }) => code).filter((code) => !/TRUST/.test(code))
    expect(await codes()).toEqual([])
    await spoil(it)
    expect(await codes()).toEqual([code])
  })
})
