import { fork } from "node:child_process"
import { once } from "node:events"
import { readdirSync } from "node:fs"
import { bundled, describeOnServer, serverDatabase, sqlOn, start } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it, onTestFinished } from "vitest"
import { Database, ensureSchema, migrate, type Migrated } from "./index.js"

const files = readdirSync(new URL("../../../migrations", import.meta.url)).sort()

const on = <A, E>(databaseUrl: string, effect: Effect.Effect<A, E, Database>) =>
  Effect.runPromise(Effect.provide(effect, Database.layer({ databaseUrl })))

it("does nothing to a current schema", async () => {
  expect(await (await start()).run(migrate)).toEqual({ version: files.length, applied: [] })
})

it.each([
  ["a newer", "insert into countersign.migrations values (9999, 'later.sql', '')", "Upgrade countersign"],
  ["an altered", "update countersign.migrations set checksum = '' where version = 2", `another ${files[1]}`]
])("refuses %s schema", async (_, change, problem) => {
  const { run, fail } = await start()
  await run(Effect.flatMap(Database, ({ query }) => query(change)))
  for (const error of [await fail(migrate), await fail(ensureSchema)]) {
    expect(error).toMatchObject({ reason: "Schema", message: expect.stringContaining(problem) })
  }
})

describeOnServer("migrating a server", () => {
  it("is never done in passing", async () => {
    const url = await serverDatabase({ migrated: false })
    expect((await on(url, Effect.flip(ensureSchema))).message).toContain("Run `countersign migrate`")
    expect(await sqlOn(url, "select from pg_namespace where nspname like 'countersign%'")).toEqual([])
  })

  it("applies all of the files or none", async () => {
    const url = await serverDatabase({ migrated: false })
    await sqlOn(url, "create schema countersign; create table countersign.payloads ()")
    expect((await on(url, Effect.flip(migrate))).message).toContain("payloads")
    expect(await sqlOn(url, "select tablename from pg_tables where schemaname = 'countersign'")).toEqual([
      { tablename: "payloads" }
    ])
  })

  it("applies each file once when four processes start together", async () => {
    const url = await serverDatabase({ migrated: false })
    const children = Array.from({ length: 4 }, () =>
      fork(bundled(new URL("migrate.fixture.ts", import.meta.url)), [url], { execArgv: [] })
    )
    onTestFinished(() => children.forEach((child) => child.kill()))
    const answers = () =>
      Promise.all(
        children.map(async (child) => (await Promise.race([once(child, "message"), once(child, "close")]))[0])
      )
    expect(await answers()).toEqual(Array(4).fill("ready"))
    for (const child of children) child.send("go")
    const results = (await answers()) as Array<Migrated>
    expect(results).toMatchObject(Array(4).fill({ version: files.length }))
    expect(results.flatMap(({ applied }) => applied)).toEqual(files)
  })
})
