import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import type { Entry, Page } from "@countersign/model"
import { describeOnServer, freePort, repositoryRoot, serverDatabase, testDatabase } from "@countersign/testing"
import pg from "pg"
import { expect, it, onTestFinished } from "vitest"
import { cli } from "./cli.fixture.js"
import { entry, fromLines, hostile, live, numbered, toLines } from "./lines.fixture.js"

it("answers --help and wrong usage without opening a database", async () => {
  const { run, cwd } = cli({})
  const [help, limit, missing] = await Promise.all([
    run(["entries", "list", "--help"]),
    run(["entries", "list", "--limit", "201", "--json"]),
    run(["timeline", "order"])
  ])
  expect(help).toMatchObject({ status: 0, stdout: expect.stringContaining("--workflow-run-id") })
  expect(limit).toMatchObject({ status: 2, stderr: expect.stringMatching(/--limit .* 200/) })
  expect(JSON.parse(limit.stdout)).toMatchObject({ error: { code: "INVALID_INPUT" } })
  expect(missing).toMatchObject({ status: 2, stdout: "" })
  expect(existsSync(join(cwd, ".countersign"))).toBe(false)
})

it("filters and pages entries within one organization, and shows hostile text inert", async () => {
  const { run, json } = cli((await testDatabase()).env)
  const odd = entry(1, { status: "failed", summary: hostile, principalId: hostile })
  await json(["record"], toLines([...numbered(3), odd, entry(1, { organizationId: "other" })]))

  const first = await json<Page<Entry>>(["--limit=1", "timeline", "order", "--order", "asc", "1"])
  const [second, table, shown, foreign] = await Promise.all([
    json<Page<Entry>>(["timeline", "order", "1", "--order=asc", "--cursor", first.nextCursor!]),
    run(["entries", "list", "--status", "Failed,denied", "--from", "2020-01-01"]),
    run(["entries", "show", first.data[0]!.id]),
    run(["entries", "show", first.data[0]!.id, "--org", "other", "--json"])
  ])
  expect(second).toMatchObject({ data: [odd], nextCursor: null })
  expect(table.stdout.trimEnd().split("\n")).toHaveLength(2)
  expect(table.stdout).toContain("\\u{1b}[2J")
  expect(table.stdout).not.toMatch(live)
  expect(shown.stdout).toMatch(/^actionName +order\.ship$/m)
  expect(foreign.status).toBe(1)
  expect(JSON.parse(foreign.stdout)).toMatchObject({ error: { code: "NOT_FOUND" } })
})

it("writes a starter configuration that the worker loads, and never overwrites it", async () => {
  const { run, json, cwd, start } = cli((await testDatabase()).env)
  mkdirSync(join(cwd, "node_modules"))
  symlinkSync(repositoryRoot, join(cwd, "node_modules/countersign"))
  symlinkSync(join(repositoryRoot, "node_modules/effect"), join(cwd, "node_modules/effect"))
  await Promise.all([json(["init"]), json(["record"], toLines(numbered(2)))])
  const [again, report] = await Promise.all([run(["init"]), start(["worker", "--once", "--json"]).finished])
  expect(again).toMatchObject({ status: 1, stderr: expect.stringContaining("already exists") })
  expect([report.status, JSON.parse(report.stdout)]).toEqual([0, { exported: { "audit-file": 2 } }])
  expect(fromLines(readFileSync(join(cwd, "exports/ledger.jsonl"), "utf8"))).toMatchObject(numbered(2))
})

describeOnServer("status", () => {
  it("gives the remedy, and never the password", async () => {
    const fresh = cli({ DATABASE_URL: await serverDatabase({ migrated: false }) })
    const absent = cli({ DATABASE_URL: `postgres://app:hunter2@127.0.0.1:${await freePort()}/app` })
    const [unmigrated, unreachable] = await Promise.all([fresh.run(["status"]), absent.run(["status", "--json"])])
    expect(unmigrated).toMatchObject({ status: 1, stderr: expect.stringContaining("countersign migrate") })
    expect(unreachable).toMatchObject({ status: 1, stderr: expect.stringContaining("Check DATABASE_URL") })
    expect(unreachable.stdout + unreachable.stderr).not.toContain("hunter2")
    expect(await fresh.json(["migrate"])).toMatchObject({ applied: expect.arrayContaining(["0001_entries.sql"]) })
  })

  it("shows what each checkpoint has yet to deliver, and who holds the horizon back", async () => {
    const DATABASE_URL = await serverDatabase()
    const { run, json } = cli({ DATABASE_URL })
    await json(["record"], toLines(numbered(2)))
    await run(["export", "--checkpoint", "ones", "--target-id", "1"])
    await json(["record"], toLines(numbered(3)))
    const writer = new pg.Client(DATABASE_URL)
    await writer.connect()
    onTestFinished(() => writer.end())
    await writer.query(`begin;
      insert into countersign.entries (id, action_name, principal_type, principal_id, target_type, target_id)
      values (gen_random_uuid(), 'a', 'user', 'u', 't', '1')`)
    expect(await json(["status"])).toMatchObject({
      engine: "server",
      horizon: { openWriters: 1 },
      checkpoints: [{ name: "ones", behind: 1, exact: true }]
    })
  })
})
