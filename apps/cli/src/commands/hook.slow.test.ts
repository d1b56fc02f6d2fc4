// The built hook on a database of its own.
import { execSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { cli, testDatabase } from "@countersign/testing"
import { expect, it } from "vitest"
import { agentOf } from "./hook.fixture.js"

const rules = "rules: [{ name: look, action: shell.run, when: input.command == 'ls', then: allow }]"

it.each(["embedded", "server"])(
  "holds a command, and runs it once after approval, on the %s database",
  async (kind) => {
    const program = cli(kind === "server" ? (await testDatabase()).env : {})
    writeFileSync(`${program.cwd}/countersign.yaml`, rules)
    writeFileSync(`${program.cwd}/effect.config.ts`, "process.exit(0)")
    const { shell } = agentOf("claude-code", program, "--rules", "countersign.yaml")
    await (await shell("ls")).report()
    const [, id] = /approvals approve (\S+)/.exec((await shell("make")).reason)
    await program.json(["approvals", "approve", id, "--yes"])
    expect([(await shell("make")).runs, (await shell("make")).runs]).toEqual([true, false])
    const { data } = await program.json(["entries", "list", "--correlation-id", "session-1", "--status", "succeeded"])
    expect(data.filter(({ actionName }) => actionName === "shell.run")).toMatchObject([{ principalId: "claude-code" }])
    const inGit = execSync("git init -q && git status --porcelain", { cwd: program.cwd, encoding: "utf8" })
    expect(inGit).toBe("?? countersign.yaml\n?? effect.config.ts\n")
    const { stdout } = await program.run(["entries", "list", "--correlation-id", "session-1"])
    expect(stdout).toMatch(/shell\.run +not reported .* make\n[^]*shell\.run +succeeded .* ls\n/)
  }
)

it("blocks for broken rules, missing rules and a database that is out of reach", async () => {
  const program = cli({ DATABASE_URL: `postgres:///none?host=${cli({}).cwd}` })
  const { shell } = agentOf("gemini", program)
  writeFileSync(`${program.cwd}/good.yaml`, rules)
  expect(await shell("ls", "--rules", "good.yaml")).toMatchObject({
    status: 2,
    reason: expect.stringContaining("database")
  })

  const working = cli((await testDatabase()).env)
  writeFileSync(`${working.cwd}/bad.yaml`, rules.replace("allow", "alow"))
  for (const [file, problem] of [
    ["bad.yaml", "bad.yaml:1:"],
    ["none.yaml", "no such file"]
  ]) {
    expect(await agentOf("gemini", working).shell("ls", "--rules", file)).toMatchObject({
      status: 2,
      reason: expect.stringContaining(problem)
    })
  }
})
