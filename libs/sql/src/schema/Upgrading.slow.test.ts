// Migrations that no release has yet, applied beside running processes.
import { agent, anEntry, start } from "@countersign/testing"
import { connectTo, describeOnServer, findPgBouncer, serverDatabase, sqlOn } from "@countersign/testing"
import { throughPgBouncer, untilWaiting } from "@countersign/testing"
import { SqlClient } from "@effect/sql"
import { ApprovalService, defineTool, LedgerStore, Projections, ToolActionPolicyGate } from "countersign"
import { Effect, Logger, LogLevel, Schema, Stream } from "effect"
import { expect, it, vi } from "vitest"
import { Database, ensureSchema, migrate, migrateWith } from "../index.js"
import { parseMigration, shipped } from "./Migration.js"
import { MigrationPace } from "./Turns.js"

const ours = shipped().length
const compatible = `-- migrate: compatible with ${ours}\n`

const withLater = (...texts: Array<string>) => [
  ...shipped(),
  ...texts.map((text, at) => parseMigration({ name: `${ours + at + 1}_later.sql`, text }))
]

const upgrade = (databaseUrl: string, texts: Array<string>, { prepare = false, patienceMillis = 60_000 } = {}) =>
  migrateWith({ known: withLater(...texts), prepare }).pipe(
    Effect.provide(Database.layer({ databaseUrl, maxConnections: 1 })),
    Effect.provideService(MigrationPace, { lockMillis: 50, pauseMillis: 20, patienceMillis }),
    Logger.withMinimumLogLevel(LogLevel.Warning),
    Effect.runPromise
  )

const append = Effect.flatMap(LedgerStore, (ledger) => ledger.append(anEntry()))
const outdated = { reason: "Schema", message: expect.stringMatching(/schema version \d+.*Upgrade countersign/) }

it("runs on a newer schema that allows it, and stops at one that does not", async () => {
  const tool = defineTool({
    name: "ship",
    description: "Ships.",
    input: Schema.Struct({ id: Schema.String }),
    action: { name: "ship", targetType: "order", commandTargetField: "id" },
    handler: () => Effect.void
  })
  const { run, fail } = await start({ tools: [tool] })
  const [gate, approvals] = await run(Effect.all([ToolActionPolicyGate, ApprovalService]))
  const call = () => gate.call(agent(), tool, { id: "o1" }, { idempotencyKey: crypto.randomUUID() })
  const added = `${compatible}alter table countersign.approvals add column later text`

  await run(migrateWith({ known: withLater(added) }))
  expect(await run(ensureSchema)).toBe(ours + 1)
  expect(await run(migrate)).toEqual({ version: ours + 1, applied: [] })
  const rebuild = Effect.flatMap(Projections, (projections) => Stream.runDrain(projections.rebuild))
  expect((await fail(rebuild)).message).toContain("Use the newer version")
  // Past the fifth, Postgres keeps a statement's plan.
  for (let count = 0; count < 8; count++) await run(Effect.zip(call(), append))

  await run(migrateWith({ known: withLater(added, "select") }))
  const read = approvals.get("any")
  const tail = Effect.flatMap(LedgerStore, (ledger) => Stream.runDrain(ledger.tail()))
  for (const work of [call(), append, read, tail, ensureSchema, migrate]) {
    expect(await fail(work)).toMatchObject(outdated)
  }
})

it("builds each index on an older table concurrently", () => {
  for (const { name, steps } of shipped().slice(16)) {
    const text = steps.map((step) => step.text).join("\n")
    for (const [, table] of text.matchAll(/^create (?:unique )?index \w+ on (\S+)/gm)) {
      expect(text, name).toContain(`create table ${table} `)
    }
    expect(steps.filter(({ kind }) => kind === "index")).toHaveLength(text.split("index concurrently").length - 1)
  }
})

it("has the job queue that the migrations account for", async () => {
  // Before this changes, add a migration that says whether older workers can run on the new queue.
  const queue = Effect.flatMap(Database, ({ one }) => one("select max(id) as id from countersign_jobs.migrations"))
  expect(await (await start()).run(queue)).toEqual({ id: 19 })
})

describeOnServer("an upgrade", () => {
  const index = `${compatible}create unique index concurrently if not exists later on countersign.entries (target_id)`
  const validity = "select indisvalid from pg_index where indexrelid::regclass::text like 'countersign.later%'"

  it("excludes a transaction that had begun, whatever its snapshot", async () => {
    const databaseUrl = await serverDatabase()
    const { run, fail } = await start({}, { databaseUrl, maxConnections: 1 })
    const sql = await run(SqlClient.SqlClient)
    for (let count = 0; count < 8; count++) await run(append)
    const late = Effect.all([
      sql`set transaction isolation level repeatable read`,
      sql`select 1`,
      Effect.promise(() => upgrade(databaseUrl, ["select"])),
      append
    ])
    expect(await fail(sql.withTransaction(late))).toMatchObject(outdated)
  })

  it("waits for a transaction that has appended, and names it on giving up", async () => {
    const databaseUrl = await serverDatabase()
    const { run } = await start({}, { databaseUrl })
    const { one, transaction, outside } = await run(Database)
    const open = Effect.gen(function* () {
      yield* append
      const { pid } = yield* one<{ pid: number }>("select pg_backend_pid() as pid")
      const refused = upgrade(databaseUrl, ["select"], { patienceMillis: 300 }).catch(String)
      yield* Effect.promise(() => untilWaiting(databaseUrl, "Lock"))
      yield* outside(append)
      expect(yield* Effect.promise(() => refused)).toMatch(new RegExp(`could not get a lock.*\\b${pid}\\b`))
    })
    await run(transaction(open))
    expect(await upgrade(databaseUrl, ["select"])).toMatchObject({ version: ours + 1 })
  })

  it("lets writers pass while a lock is not to be had", async () => {
    const databaseUrl = await serverDatabase()
    const [{ run }, reader] = await Promise.all([start({}, { databaseUrl }), connectTo(databaseUrl)])
    await reader.query("begin; select from countersign.entries")
    const upgraded = upgrade(databaseUrl, [`${compatible}alter table countersign.entries add column later text`])
    await untilWaiting(databaseUrl, "Lock")
    await run(append)
    await reader.query("commit")
    expect(await upgraded).toMatchObject({ version: ours + 1 })
    await run(append)
  })

  it("goes on from the step that failed, and replaces the index that it left", async () => {
    const databaseUrl = await serverDatabase()
    const later = [
      `${compatible}create table countersign.rows as select n / 2 as n, false as filled from generate_series(1, 3) as n;
-- migrate: repeat
update countersign.rows set filled = true where ctid = (select ctid from countersign.rows where not filled limit 1) returning 1;
-- migrate: step
create unique index concurrently if not exists later on countersign.rows (n);`
    ]
    await expect(upgrade(databaseUrl, later)).rejects.toThrow("could not create unique index")
    expect(await sqlOn(databaseUrl, validity)).toEqual([{ indisvalid: false }])
    expect(await sqlOn(databaseUrl, "delete from countersign.rows returning filled")).toEqual(
      Array(3).fill({ filled: true })
    )
    await expect(upgrade(databaseUrl, ["select"])).rejects.toThrow("migrated with another")
    await sqlOn(databaseUrl, "update countersign.migration_progress set build_claimed_at = now() - interval '1 minute'")
    expect(await upgrade(databaseUrl, later)).toMatchObject({ applied: [`${ours + 1}_later.sql`] })
    expect(await sqlOn(databaseUrl, validity)).toEqual([{ indisvalid: true }])
  })

  it.for(["directly", "through PgBouncer"])(
    "builds an index once, beside writers, for two migrators %s",
    async (way, { skip }) => {
      if (way !== "directly" && findPgBouncer() === undefined && !process.env.CI) skip("PgBouncer is not installed")
      const databaseUrl = await serverDatabase()
      const [{ run }, writer] = await Promise.all([start({}, { databaseUrl }), connectTo(databaseUrl)])
      const url = way === "directly" ? databaseUrl : await throughPgBouncer(databaseUrl)
      await writer.query("begin; lock countersign.entries in row exclusive mode")
      const both = Promise.all([upgrade(url, [index]), upgrade(url, [index])])
      await vi.waitUntil(async () => (await sqlOn(databaseUrl, validity)).length > 0, { timeout: 30_000 })
      await sqlOn(databaseUrl, "update countersign.migration_progress set build_claimed_at = null")
      const identity = "select 'countersign.later'::regclass::oid"
      const begun = await sqlOn(databaseUrl, identity)
      await run(Effect.zipLeft(append, Effect.sleep("200 millis")))
      await writer.query("commit")
      expect((await both).flatMap(({ applied }) => applied)).toHaveLength(1)
      expect(await sqlOn(databaseUrl, validity)).toEqual([{ indisvalid: true }])
      expect(await sqlOn(databaseUrl, identity)).toEqual(begun)
    }
  )

  it("can be prepared while the running version starts and writes", async () => {
    const databaseUrl = await serverDatabase()
    const remaining = [`${ours + 2}_later.sql`]
    expect(await upgrade(databaseUrl, [index, "select"], { prepare: true })).toMatchObject({ version: ours, remaining })
    expect(await sqlOn(databaseUrl, validity)).toEqual([{ indisvalid: true }])
    await (await start({}, { databaseUrl })).run(append)
    expect((await upgrade(databaseUrl, [index, "select"])).applied).toHaveLength(2)
  })
})
