import { existsSync, realpathSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { testDatabase } from "@countersign/testing"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"

const rules = {
  actions: [{ name: "job.*" }, { name: "job.scoped", scopes: ["jobs"] }],
  rules: [
    { name: "free", action: ["job.free", "job.scoped"], then: "allow" },
    { name: "no-rm", action: "job.*", when: "input.command[0] == 'rm'", then: "deny" }
  ]
}

const shell = async (env = {}) => {
  const here = cli({ ...(await testDatabase()).env, COUNTERSIGN_URL: "", COUNTERSIGN_TOKEN: "", ...env })
  writeFileSync(join(here.cwd, "rules.json"), JSON.stringify(rules))
  const gate = (own: string, ...words: Array<string>) =>
    here.run(["run", ...own.split(" "), "--rules", "rules.json", "--", ...words])
  return { ...here, gate, has: (file: string) => existsSync(join(here.cwd, file)) }
}

it("holds the exact words and folder for the person at the same terminal, and then runs them once", async () => {
  const { gate, json, has, cwd } = await shell()
  const words = ["touch", "--", "$HOME; *", "--help", "--json", "--config"]
  const held = await gate("job.held --key k --correlation-id ci-7 --json", ...words)
  const { approvalId, code } = JSON.parse(held.stdout).error
  expect([held.status, code, has("--help")]).toEqual([125, "APPROVAL_REQUIRED", false])
  expect(held.stderr).toContain(`countersign approvals approve ${approvalId}`)
  expect(await json(["approvals", "show", approvalId])).toMatchObject({
    commandInput: { command: words, cwd: realpathSync(cwd) }
  })
  await json(["approvals", "approve", approvalId, "--yes"])
  expect((await gate("job.held", ...words, "other")).status).toBe(125)

  const again = () => gate("job.held --key k --correlation-id ci-7", ...words)
  expect(await again()).toEqual({ status: 0, stdout: "", stderr: "" })
  expect(["$HOME; *", "--help", "--json", "other"].map(has)).toEqual([true, true, true, false])
  expect(await again()).toMatchObject({ status: 0, stderr: expect.stringContaining("Nothing ran") })
  expect(await json(["entries", "list", "--correlation-id", "ci-7", "--limit", "1"])).toMatchObject({
    data: [{ actionName: "job.held", status: "succeeded", principalType: "workflow", principalId: "shell" }]
  })
})

it("replays a failure's status, and tries again a program that could not be started", async () => {
  const { gate, cwd } = await shell()
  const failing = () => gate("job.free --key a", "sh", "-c", "mkdir once && exit 3")
  expect(await failing()).toMatchObject({ status: 3, stderr: "" })
  expect(await failing()).toMatchObject({ status: 3, stderr: expect.stringContaining("Nothing ran") })

  const missing = () => gate("job.free --key b", "./later")
  expect(await missing()).toMatchObject({ status: 127, stderr: expect.stringContaining("Cannot start ./later") })
  writeFileSync(join(cwd, "later"), "#!/bin/sh\n")
  expect((await missing()).status).toBe(126)
  await gate("job.free", "chmod", "+x", "later")
  expect(await missing()).toMatchObject({ status: 0, stderr: "" })
})

it("refuses a killed command until it is resolved", async () => {
  const { gate, json } = await shell()
  const killed = () => gate("job.free --key k", "sh", "-c", "kill -ALRM $$")
  expect((await killed()).status).toBe(142)
  const { status, stderr } = await killed()
  expect(status).toBe(125)
  const resolve = /`countersign (.+)`/.exec(stderr)[1].split(" ")
  await json([...resolve, "--outcome", "happened", "--reason", "seen", "--yes"])
  expect(await killed()).toMatchObject({ status: 0, stderr: expect.stringContaining("Nothing ran") })
})

it("gives its refusals a status of their own", async () => {
  const { gate, run, has } = await shell()
  expect(await gate("job.free", "rm", "rules.json")).toMatchObject({
    status: 125,
    stderr: expect.stringContaining("no-rm")
  })
  expect((await gate("other --refusal-status 99", "touch", "ran")).status).toBe(99)
  expect((await gate("job.scoped", "touch", "ran")).status).toBe(125)
  expect((await run(["run", "job.free", "--rules", "none.yaml", "--", "touch", "ran"])).status).toBe(125)
  expect([has("ran"), has("rules.json")]).toEqual([false, true])
  expect((await gate("job.scoped --scopes jobs", "true")).status).toBe(0)
})

it("never falls back to the database when a server is half set", async () => {
  const { run, gate, has } = await shell({ COUNTERSIGN_URL: "http://127.0.0.1:1" })
  const { status, stderr } = await run(["run", "job.free", "--", "touch", "ran"])
  expect([status, stderr]).toEqual([125, expect.stringContaining("Set COUNTERSIGN_TOKEN")])
  expect([(await gate("job.free", "touch", "ran")).status, has("ran")]).toEqual([2, false])
})

it.each([
  ["job.free true", "after --"],
  ["job.free --", "after --"],
  ["-- job.free true", "<ACTION>"],
  ["job.free extra -- true", "Unexpected argument: extra"],
  ["job.free --key -- true --help", "--key needs a value"],
  ["job.free --refusal-status 0 -- true", "--refusal-status"],
  ["job.free --url localhost -- true", "--url must be"],
  ["job.free -- echo \uFFFD", "Word 2"]
])("takes `run %s` for wrong usage", async (line, said) => {
  expect(await cli({}).run(["run", ...line.split(" ")])).toEqual({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining(said)
  })
})
