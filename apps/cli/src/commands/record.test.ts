import { execFileSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describeOnServer, repositoryRoot, serverDatabase, sqlOn, testDatabase } from "@countersign/testing"
import pg from "pg"
import { expect, it, onTestFinished, vi } from "vitest"
import { cli } from "../cli.fixture.js"
import { entry, fromLines, numbered, patiently, toLines } from "../lines.fixture.js"

it("takes this repository's history in and gives it back whole, however often it is run", async () => {
  const log = execFileSync("git", ["log", "--reverse", "-z", "--format=%H%n%ae%n%aI%n%s"], { cwd: repositoryRoot })
  const commits = String(log)
    .split("\0")
    .filter(Boolean)
    .map((commit) => {
      const [hash, principalId, reportedAt, summary] = commit.split("\n") as [string, string, string, string]
      const fields = { actionName: "git.commit", targetType: "commit", principalId, summary, idempotencyKey: hash }
      return { ...entry(hash, fields), reportedAt }
    })
  const { run, json } = cli((await testDatabase()).env)
  expect(await json(["record"], toLines(commits))).toEqual({ recorded: commits.length, replayed: 0 })
  expect(await json(["record", "-"], toLines(commits))).toEqual({ recorded: 0, replayed: commits.length })
  expect(fromLines((await run(["export"])).stdout)).toMatchObject(
    commits.map((commit) => ({ ...commit, reportedAt: new Date(commit.reportedAt).toJSON().replace("Z", "000Z") }))
  )
})

it("leaves nothing of a run that fails late, and names the line", async () => {
  const { run, json, cwd } = cli((await testDatabase()).env)
  const good = [entry("a", { idempotencyKey: "k" }), ...numbered(2500)]
  const file = (name: string, last: object): string => {
    writeFileSync(join(cwd, name), `\n${toLines([...good, last])}`)
    return name
  }
  const invalid = await run(["record", file("invalid", entry("b", { status: "secret" })), "--json"])
  expect(invalid).toMatchObject({ status: 1, stderr: expect.stringContaining("line 2503: status must be") })
  expect(JSON.parse(invalid.stdout)).toMatchObject({ error: { code: "INVALID_INPUT", field: "status" } })
  const conflict = await run(["record", file("conflict", entry("b", { idempotencyKey: "k" }))])
  expect(conflict).toMatchObject({ status: 1, stderr: expect.stringContaining("line 2503: idempotencyKey") })
  await json(["record", file("mended", entry("b"))])
  expect(fromLines((await run(["export"])).stdout)).toHaveLength(2502)
})

describeOnServer("record", () => {
  it("leaves nothing when it is killed in the middle", async () => {
    const DATABASE_URL = await serverDatabase()
    const { start, json } = cli({ DATABASE_URL })
    const input = toLines([...numbered(1500), entry("last", { idempotencyKey: "k" })])
    // An uncommitted entry with the last line's key stops the run there, after its first batch.
    const rival = new pg.Client(DATABASE_URL)
    await rival.connect()
    onTestFinished(() => rival.end())
    await rival.query(`begin;
      insert into countersign.entries (id, action_name, principal_type, principal_id, target_type, target_id, idempotency_key)
      values (gen_random_uuid(), 'a', 'user', 'u', 't', '1', 'k')`)
    const { child, finished } = start(["record"])
    child.stdin.end(input)
    const waiting = "select from pg_stat_activity where datname = current_database() and wait_event = 'transactionid'"
    await vi.waitUntil(async () => (await sqlOn(DATABASE_URL, waiting)).length > 0, patiently)
    child.kill("SIGKILL")
    await finished
    await rival.query("rollback")
    expect(await json(["record"], input)).toEqual({ recorded: 1501, replayed: 0 })
    expect(await sqlOn(DATABASE_URL, "select from countersign.entries")).toHaveLength(1501)
  })
})
