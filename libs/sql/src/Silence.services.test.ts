import { setTimeout as sleep } from "node:timers/promises"
import { agent, anEntry, call, connectTo, createRefunds, entries, refunded, refundTool } from "@countersign/testing"
import { cli, serverDatabase, sqlOn, start, throughPgBouncer, throughProxy } from "@countersign/testing"
import { PgClient } from "@effect/sql-pg/PgClient"
import { SqlClient } from "@effect/sql/SqlClient"
import { BackgroundWorker, LedgerStore } from "countersign"
import { Effect, Fiber, Stream } from "effect"
import { describe, expect, it, vi } from "vitest"
import { Database } from "./Database.js"

const inDoubt = { reason: "ConnectionLost", message: expect.stringContaining("may have been committed") }
const refund = call(agent(), "refund", { invoice: "i", amount: 5 }, { idempotencyKey: "k" })

const open = async ({ pooled = false, silenceTimeout = 600, config = {} } = {}) => {
  const url = await serverDatabase()
  const proxy = await throughProxy(pooled ? await throughPgBouncer(url) : url)
  const tools = [refundTool({ effect: "database" })]
  const harness = await start({ tools, ...config }, { databaseUrl: proxy.url, silenceTimeout })
  const [database, sql, ledger] = await harness.run(Effect.all([Database, SqlClient, LedgerStore]))
  await harness.run(createRefunds)
  const fill = () => harness.run(Effect.all(Array(6).fill(sql`select pg_sleep(0.02)`), { concurrency: "unbounded" }))
  return { ...harness, url, proxy, database, sql, ledger, fill }
}

describe.each([
  ["directly", false],
  ["behind PgBouncer", true]
])("connections %s", (_, pooled) => {
  it("that fall silent cost one caller a wait, and the next none", async () => {
    const { run, fail, proxy, database, ledger, fill } = await open({ pooled })
    await fill()
    expect(database.pool.idleCount).toBeGreaterThan(3)
    proxy.silence()
    expect(await fail(ledger.append(anEntry()))).toMatchObject(inDoubt)
    await fill()
    expect(await run(entries({ targetType: "booking" }))).toEqual([])
  })

  it("are left alone while Postgres works, waits for a lock, or waits for us", async () => {
    const { run, url, database, sql } = await open({ pooled })
    const holder = await connectTo(url)
    await holder.query("begin; lock refunds")
    // There are more of these than the pooler has sessions, so some wait in its queue, and so do our looks.
    const slow = [
      sql`select pg_sleep(${2})`,
      sql`select from refunds`,
      Stream.runForEach(sql`select generate_series(1, 300) as n`.stream, ({ n }) => Effect.sleep(n === 1 ? 2000 : 0)),
      database.transaction(Effect.zipRight(Effect.sleep(pooled ? 0 : 2200), sql`select`))
    ]
    await Promise.all([
      run(Effect.all(slow, { concurrency: "unbounded" })),
      sleep(2000).then(() => holder.query("end"))
    ])
  })
})

it("leaves a slow statement alone behind a pooler that can be asked about it", async () => {
  const { run, sql } = await open({ pooled: true })
  expect(await run(sql.unsafe(`select 1 as n from pg_sleep(1.5) -- ${"é".repeat(2000)}`))).toEqual([{ n: 1 }])
})

it("reports a write or a COMMIT whose answer never came as in doubt, and records no failure", async () => {
  const { run, fail, proxy, sql, ledger } = await open()
  proxy.silenceAfter("lost-answer")
  expect(await fail(ledger.append(anEntry({ targetId: "lost-answer" })))).toMatchObject(inDoubt)
  expect(await run(entries({ targetType: "booking" }))).toHaveLength(1)

  proxy.silenceAfter("commit\0")
  expect(await fail(refund)).toMatchObject(inDoubt)
  expect(await run(refund)).toMatchObject({ replayed: true })
  expect(await run(refunded)).toEqual([5])
  expect(await run(entries({ status: "failed" }))).toEqual([])

  proxy.silenceAfter("commit\0")
  expect(await fail(sql.withTransaction(sql`select`))).toMatchObject({ _tag: "SqlError", message: inDoubt.message })
})

it("ends the transaction that a silent connection has left behind, so that a retry need not wait for it", async () => {
  const { run, fail, proxy, sql } = await open()
  proxy.silenceAfter("lock refunds")
  await fail(sql.withTransaction(sql`lock refunds`))
  expect(await run(Effect.timeout(refund, "20 seconds"))).toMatchObject({ replayed: false })
})

it("gives up when new connections are silent too, and closes with connections in use", async () => {
  const { fail, stop, proxy, database, fill } = await open({ silenceTimeout: 300 })
  await fill()
  const held = await database.pool.connect()
  proxy.blackHole()
  expect((await fail(database.query("select"))).message).toContain("cannot be asked")
  await stop()
  expect(held.connection.stream.destroyed).toBe(true)
})

describe("a worker", () => {
  it("is not ready while it cannot take jobs, listens again, and stops", async () => {
    const { run, url, proxy } = await open({ silenceTimeout: 1000, config: { worker: { lease: "3 seconds" } } })
    const worker = await run(BackgroundWorker)
    const untilReady = (wanted: boolean) =>
      vi.waitUntil(async () => (await run(worker.isReady)) === wanted, { timeout: 30_000, interval: 20 })
    const listeners = async () =>
      (
        await sqlOn(
          url,
          "select from pg_stat_activity where datname = current_database() and query in ('select', $1)",
          ['LISTEN "jobs:insert"; LISTEN "worker:migrate";']
        )
      ).length
    const fiber = await run(Effect.forkDaemon(worker.run))
    await untilReady(true)
    // Its heartbeats go on all the while.
    proxy.silenceAfter("skip locked")
    await untilReady(false)
    await untilReady(true)
    const before = await listeners()
    proxy.silence()
    await vi.waitUntil(async () => (await listeners()) > before, { timeout: 30_000, interval: 200 })
    await untilReady(true)
    proxy.silence()
    await run(Fiber.interrupt(fiber))
  })

  it("that runs once ends, and says why without a stack", async () => {
    const proxy = await throughProxy(await serverDatabase())
    proxy.silenceAfter("skip locked")
    const { run } = cli({ DATABASE_URL: proxy.url, COUNTERSIGN_SILENCE_TIMEOUT: "600 millis" })
    const { status, stderr } = await run(["worker", "--once"])
    expect(status).toBe(1)
    expect(stderr).toMatch(/^countersign: .*got no answer/m)
    expect(stderr).not.toMatch(/^Trace|^ +at /m)
  })
})

describe.each([
  ["open connections", "silence", true],
  ["all connections", "blackHole", false]
] as const)("when %s fall silent", (_, fault, ready) => {
  it.each([["worker"], ["serve", "--port", "0"]])("`%s` says if it is ready, and ends on SIGTERM", async (...args) => {
    const proxy = await throughProxy(await serverDatabase())
    const env = { DATABASE_URL: proxy.url, COUNTERSIGN_SILENCE_TIMEOUT: "500 millis", COUNTERSIGN_HEALTH_PORT: "0" }
    const { child, output, finished } = cli(env).start(args)
    const [url] = await vi.waitUntil(() => /http:\S+?\/v1/.exec(output.stdout + output.stderr), 30_000)
    const untilReady = (wanted: boolean) =>
      vi.waitUntil(async () => (await fetch(`${url}/health/ready`)).ok === wanted, 60_000)
    await untilReady(true)
    proxy[fault]()
    await untilReady(ready)
    proxy.silence()
    child.kill("SIGTERM")
    expect(await finished).toMatchObject({ status: 0 })
  })
})

it("fails the application's listener when its connection falls silent", async () => {
  const { run, url, proxy } = await open()
  const heard: Array<string> = []
  const news = (await run(PgClient)).listen("news")
  const listening = run(Effect.flip(Stream.runForEach(news, (text) => Effect.sync(() => heard.push(text)))))
  await vi.waitUntil(() => sqlOn(url, "notify news, 'first'").then(() => heard.includes("first")), { timeout: 20_000 })
  proxy.silence()
  expect((await listening).message).toContain("got no answer")
})
