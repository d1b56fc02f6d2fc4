// The built program as a client of a real server, with real signals.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { repositoryRoot, scratchFolder, testDatabase } from "@countersign/testing"
import { createClient } from "countersign/client"
import { expect, it, onTestFinished, vi } from "vitest"
import { cli } from "../cli.fixture.js"

const rules = {
  actions: [
    { name: "job.*" },
    { name: "job.long", deadline: "2s", maxDeadline: "1m" },
    { name: "job.late", deadline: "300ms" }
  ],
  rules: [{ name: "free", action: ["job.free", "job.long", "job.late"], then: "allow" }]
}

const until = <A>(check: () => A) => vi.waitUntil(check, 60_000)

const served = async () => {
  const staff = cli((await testDatabase()).env)
  writeFileSync(join(staff.cwd, "rules.json"), JSON.stringify(rules))
  const server = staff.start(["serve", "--json", "--port", "0", "--rules", "rules.json"])
  const { url } = JSON.parse(await until(() => server.output.stdout))
  const token = (await staff.run(["tokens", "create", "--for", "workflow:ci"])).stdout.trim()
  const cwd = scratchFolder()

  /** In a process group of its own, as a shell would start it. */
  const start = (own: string, ...words: Array<string>) => {
    const env = { ...process.env, DATABASE_URL: "", COUNTERSIGN_URL: url, COUNTERSIGN_TOKEN: token }
    const args = [`${repositoryRoot}dist/cli.js`, "run", ...own.split(" "), "--", ...words]
    const child = spawn(process.execPath, args, { cwd, env, detached: true })
    onTestFinished(() => void (child.exitCode ?? child.signalCode ?? process.kill(-child.pid, "SIGKILL")))
    const output = { stdout: "", stderr: "" }
    for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (output[name] += text))
    const ended = once(child, "close").then(([status, signal]) => ({ end: signal ?? status, ...output }))
    const said = (pattern: RegExp) => until(() => pattern.exec(output.stdout + output.stderr))
    return { child, ended, said }
  }
  const stateOf = async (key: string) => (await createClient({ url, token }).command({ key })).state
  return { staff, server, cwd, start, stateOf }
}

it("waits for an approval, passes on stdio and the status, and opens no database", async () => {
  const { staff, cwd, start, stateOf } = await served()
  const run = start("job.held --key k --wait 1m --json", "sh", "-c", 'cat; echo "$0" >&2; exit 7', "--version")
  run.child.stdin.end("piped")
  const [, id] = await run.said(/approvals approve (\w+)/)
  await staff.json(["approvals", "approve", id, "--yes"])
  expect(await run.ended).toEqual({ end: 7, stdout: "piped", stderr: expect.stringMatching(/\n--version\n$/) })
  expect([await stateOf("k"), readdirSync(cwd)]).toEqual(["failed", []])
})

it("runs nothing when a wait ends in a signal, a denial or its time", async () => {
  const { staff, cwd, start } = await served()
  const [stopped, denied] = [1, 2].map(() => start("job.held --wait 1m", "touch", "ran"))
  const [[, id]] = await Promise.all([stopped, denied].map(({ said }) => said(/approvals approve (\w+)/)))
  stopped.child.kill("SIGTERM")
  expect(await stopped.ended).toMatchObject({ end: "SIGTERM", stderr: expect.stringContaining("Nothing ran") })
  expect((await start("job.held --wait 1s", "touch", "ran").ended).end).toBe(125)
  await staff.json(["approvals", "deny", id, "--comment", "Not on a Friday", "--yes"])
  expect(await denied.ended).toMatchObject({ end: 125, stderr: expect.stringContaining("Not on a Friday") })
  expect(existsSync(join(cwd, "ran"))).toBe(false)
})

it("gives the child each signal once, whether it was sent to the group or not, and waits for it", async () => {
  const { start, stateOf } = await served()
  const counter = `
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"]) process.on(name, () => console.log(name))
    process.on("SIGUSR2", () => setTimeout(() => process.exit(0), 300))
    process.stdin.resume()
    console.log("ready")`
  const { child, said, ended } = start("job.free --key k", process.execPath, "-e", counter)
  await said(/ready/)
  for (const [name, sign] of Object.entries({ SIGINT: -1, SIGTERM: 1, SIGHUP: -1, SIGUSR1: 1 })) {
    // Stopped meanwhile, so that the child has taken a signal to the group before a second could merge with it.
    child.kill("SIGSTOP")
    process.kill(sign * child.pid, name)
    if (sign < 0) await said(new RegExp(name))
    child.kill("SIGCONT")
    await said(new RegExp(name))
  }
  child.kill("SIGUSR2")
  expect(await ended).toEqual({ end: 0, stdout: "ready\nSIGINT\nSIGTERM\nSIGHUP\nSIGUSR1\n", stderr: "" })
  expect(await stateOf("k")).toBe("succeeded")
})

it("records a child's death by a signal as unknown, and dies of the same", async () => {
  const { start, stateOf } = await served()
  const { child, said, ended } = start("job.free --key k", "sh", "-c", "echo ready; exec cat")
  await said(/ready/)
  process.kill(-child.pid, "SIGINT")
  expect([(await ended).end, await stateOf("k")]).toEqual(["SIGINT", "unknown"])
})

it("extends a deadline, and lets the child run on past the last one", async () => {
  const { start, stateOf } = await served()
  const [long, late] = [
    start("job.long --key long", "sh", "-c", "sleep 3; exit 4"),
    start("job.late --key late", "cat")
  ]
  await late.said(/passed its deadline/)
  late.child.stdin.end("alive")
  expect(await late.ended).toMatchObject({ end: 0, stdout: "alive" })
  expect(await long.ended).toEqual({ end: 4, stdout: "", stderr: "" })
  expect([await stateOf("long"), await stateOf("late")]).toEqual(["failed", "succeeded"])
})

it("keeps the child's status when the server has gone, and then runs nothing more", async () => {
  const { server, cwd, start } = await served()
  const run = start("job.free", "sh", "-c", "echo ready; cat; exit 5")
  await run.said(/ready/)
  server.child.kill("SIGKILL")
  await server.finished
  const refused = start("job.free --json", "touch", "ran")
  run.child.stdin.end()
  const { end, stdout } = await refused.ended
  expect([end, JSON.parse(stdout).error.code, readdirSync(cwd)]).toEqual([125, "UNAVAILABLE", []])
  run.child.kill("SIGTERM")
  expect(await run.ended).toMatchObject({ end: 5, stderr: expect.stringContaining("was not recorded") })
})

it("records the outcome in its own database after a signal, with the configuration's rules", async () => {
  const { cwd, start, json } = cli({ ...(await testDatabase()).env, COUNTERSIGN_URL: "", COUNTERSIGN_TOKEN: "" })
  writeFileSync(join(cwd, "effect.config.ts"), `export default ${JSON.stringify({ rules })}`)
  const trap = 'process.on("SIGTERM", () => process.exit(9)); process.stdin.resume(); console.log("ready")'
  const run = start(["run", "job.free", "--", process.execPath, "-e", trap])
  await until(() => run.output.stdout)
  run.child.kill("SIGTERM")
  expect(await run.finished).toEqual({ status: 9, stdout: "ready\n", stderr: "" })
  expect(await json(["entries", "list", "--status", "failed"])).toMatchObject({ data: [{ actionName: "job.free" }] })
})
