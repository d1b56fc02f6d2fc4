// The example of the page on correcting a coding agent, against `countersign dev`.
import { execFileSync } from "node:child_process"
import { readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { describeOnServer, scratchFolder, serverDatabase } from "@countersign/testing"
import { expect, it } from "vitest"
import { countersign, fromRoot, started } from "./process.fixture.js"

describeOnServer("a coding agent that is bound to a control session", () => {
  it("is instructed, confined, stopped and resumed, and never holds the secret", async () => {
    const cwd = scratchFolder()
    const home = { cwd, env: { DATABASE_URL: await serverDatabase(), COUNTERSIGN_ENVELOPE_SECRET: "s".repeat(32) } }
    writeFileSync(`${cwd}/rules.yaml`, "rules: [{ name: all, action: '*', then: allow }]")
    const [, url] = await started(home, "dev", "--port", "0", "--rules", "rules.yaml").printed(/Serving (\S+)\/v1/)
    symlinkSync(fromRoot("dist/cli.js"), `${cwd}/countersign`)
    const script = readFileSync(fromRoot("apps/example/src/snippets/agents/correct.sh"), "utf8")
    execFileSync("sh", ["-ec", script], {
      cwd,
      env: { ...home.env, PATH: `${cwd}:${process.env.PATH}` },
      stdio: "pipe"
    })

    const hook = async (tool_name: string, tool_input: object) => {
      const running = started({ cwd, env: {} }, "hook", "claude-code", "--url", url, "--token-file", "agent.token")
      const event = { hook_event_name: "PreToolUse", session_id: "s1", cwd, tool_use_id: crypto.randomUUID() }
      running.child.stdin.end(JSON.stringify({ ...event, tool_name, tool_input }))
      return running.finished()
    }
    const read = () => hook("Read", { file_path: "a.txt" })
    const correct = (verb: string) => countersign(home, "envelope", verb, "--worker", "ana", "--task", "T-7")

    expect(await read()).toMatch(/"deny".*Instruction from your operator.*Leave the migrations alone/)
    expect(await read()).toBe("")
    expect(await hook("Bash", { command: "ls" })).toMatch(/"deny".*package/)
    await correct("stop")
    expect(JSON.parse(await read())).toMatchObject({ continue: false })
    await correct("resume")
    expect([await read(), await hook("Bash", { command: "ls" })]).toEqual(["", expect.stringContaining("deny")])
    await correct("unconfine")
    expect(await hook("Bash", { command: "ls" })).toBe("")
  })
})
