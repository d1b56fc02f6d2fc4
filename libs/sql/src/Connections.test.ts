import { connectTo, describeOnServer, serverDatabase, sqlOn, start, untilWaiting } from "@countersign/testing"
import { PgClient } from "@effect/sql-pg"
import { Deferred, Effect, Fiber, Redacted, Stream } from "effect"
import { expect, it, vi } from "vitest"
import { Database, type DatabaseOptions } from "./index.js"

const open = async (options?: DatabaseOptions) => {
  const harness = await start({}, options)
  const database = await harness.run(Database)
  const sql = await harness.run(PgClient.PgClient)
  await harness.run(sql`create table numbers (n integer unique deferrable initially deferred)`)
  const insert = (n: number) => database.query("insert into numbers values ($1)", [n])
  const stored = async () => (await harness.run(sql`select n from numbers order by n`)).map(({ n }) => n)
  return { ...harness, database, sql, insert, stored }
}

const openServer = async (options: DatabaseOptions = {}) => {
  const url = await serverDatabase()
  return { url, ...(await open({ databaseUrl: url, ...options })) }
}

it("shares one transaction between the application's client and ours", async () => {
  const { run, fail, sql, insert, stored } = await open()
  const both = (n: number) => Effect.zip(sql`insert into numbers values (${n})`, insert(n + 1))
  await run(sql.withTransaction(both(1)))
  expect(await fail(sql.withTransaction(Effect.zipRight(both(3), Effect.fail("no"))))).toBe("no")
  expect(await stored()).toEqual([1, 2])
})

it("fails a transaction in which an error was swallowed", async () => {
  const { fail, sql, database, insert, stored } = await open()
  const work = Effect.zip(insert(1), Effect.ignore(sql`select 1 / 0`))
  expect(await fail(database.transaction(work))).toMatchObject({ _tag: "Unavailable", reason: "Transaction" })
  expect(await fail(sql.withTransaction(work))).toMatchObject({
    _tag: "SqlError",
    message: expect.stringContaining("swallowed")
  })
  expect(await stored()).toEqual([])
})

it("fails only the savepoint in which an error was swallowed", async () => {
  const { run, sql, database, insert, stored } = await open()
  const inner = database.transaction(Effect.zip(insert(2), Effect.ignore(sql`select 1 / 0`)))
  const [, error] = await run(database.transaction(Effect.all([insert(1), Effect.flip(inner), insert(3)])))
  expect(error.reason).toBe("Transaction")
  expect(await stored()).toEqual([1, 3])
})

it("reports a failed COMMIT as a typed error", async () => {
  const { fail, sql, database, insert, stored } = await open()
  const twice = Effect.zip(insert(1), insert(1))
  expect(await fail(database.transaction(twice))).toMatchObject({ _tag: "Unavailable", reason: "Statement" })
  expect(await fail(sql.withTransaction(twice))).toMatchObject({ _tag: "SqlError", cause: { code: "23505" } })
  expect(await stored()).toEqual([])
})

it("keeps concurrent nested transactions, and the statements beside them, apart", async () => {
  const { run, sql, insert, stored } = await open()
  const nested = (n: number) =>
    Effect.ignore(sql.withTransaction(Effect.all([insert(n), sql`select 1`, n % 2 ? Effect.fail("odd") : Effect.void])))
  const work = [nested(1), insert(10), nested(2), nested(3), insert(11), nested(4)]
  await run(sql.withTransaction(Effect.all(work, { concurrency: "unbounded" })))
  expect(await stored()).toEqual([2, 4, 10, 11])
})

it("refuses work that outlives its transaction", async () => {
  const { run, fail, database, insert, stored } = await open()
  const go = await run(Deferred.make<void>())
  const late = await run(database.transaction(Effect.forkDaemon(Effect.zipRight(go, insert(1)))))
  await run(Deferred.succeed(go, undefined))
  expect((await fail(Fiber.join(late))).message).toContain("outlived")
  expect(await stored()).toEqual([])
})

it("never runs one database's statement in another's transaction", async () => {
  const [first, second] = [await open(), await open()]
  await first.fail(first.sql.withTransaction(Effect.all([first.insert(1), second.insert(2), Effect.fail("no")])))
  expect([await first.stored(), await second.stored()]).toEqual([[], [2]])
})

it("passes every kind of JSON value unchanged", async () => {
  const { run, sql } = await open()
  for (const value of [[1, "a"], [], "text", null, 0, { a: [null] }]) {
    expect(await run(sql`select ${sql.json(value)} as value, ${sql.json(value)} is null as absent`)).toEqual([
      { value, absent: false }
    ])
  }
  await run(sql`create table documents (body jsonb)`)
  expect(await run(sql`insert into documents ${sql.insert({ body: sql.json([1]) })} returning body`)).toEqual([
    { body: [1] }
  ])
})

it("streams a transaction's own rows, while the consumer runs statements", async () => {
  const { run, sql, insert, stored } = await open()
  const copy = Stream.runForEach(sql<{ n: number }>`select n from numbers`.stream, ({ n }) => insert(-n))
  await run(sql.withTransaction(Effect.zip(sql`insert into numbers select generate_series(1, 200)`, copy)))
  expect(await stored()).toHaveLength(400)
  expect(await run(Stream.runCount(sql`select n from numbers where n > ${0}`.stream))).toBe(200)
})

it("lets a caller give up waiting for a full pool, and loses no connection by it", async () => {
  const { run, database, insert, stored } = await open({ ...(await start()).database, maxConnections: 1 })
  const held = await database.pool.connect()
  const waiting = [insert(1), database.transaction(insert(2))].map((effect) => Effect.runFork(effect))
  await vi.waitUntil(() => database.pool.waitingCount === 2)
  await run(Fiber.interruptAll(waiting))
  expect(database.pool.waitingCount).toBe(2)
  held.release()
  expect(await stored()).toEqual([])
})

describeOnServer("connections", () => {
  const killOthers = `select pg_terminate_backend(pid, 30000) from pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid()`

  it.each(["a statement", "COMMIT"])("reports a backend killed before %s as a typed error", async (next) => {
    const { url, fail, database, insert, stored } = await openServer()
    const kill = Effect.promise(() => sqlOn(url, killOthers))
    const work = Effect.all([insert(1), kill, next === "COMMIT" ? Effect.void : insert(2)])
    expect(await fail(database.transaction(work))).toMatchObject({ _tag: "Unavailable", reason: "ConnectionLost" })
    expect(await stored()).toEqual([])
  })

  it("survives the death of an idle connection", async () => {
    const { url, run, database, insert, stored } = await openServer()
    expect(database.pool.idleCount).toBeGreaterThan(0)
    await sqlOn(url, killOthers)
    await vi.waitUntil(() => database.pool.totalCount === 0, { timeout: 30_000 })
    await run(insert(1))
    expect(await stored()).toEqual([1])
  })

  it("rolls back when interrupted in mid-statement, and frees its place in the pool", async () => {
    const { url, run, sql, insert, stored } = await openServer({ maxConnections: 1 })
    const fiber = Effect.runFork(sql.withTransaction(Effect.zip(insert(1), sql`select pg_sleep(600)`)))
    await untilWaiting(url, "Timeout")
    await run(Fiber.interrupt(fiber))
    await run(insert(2))
    expect(await stored()).toEqual([2])
  })

  it("refuses to work inside a foreign SqlClient's transaction", async () => {
    const { url, fail, insert, stored } = await openServer()
    const foreign = Effect.flatMap(PgClient.PgClient, (sql) => sql.withTransaction(insert(1)))
    const error = await fail(Effect.provide(foreign, PgClient.layer({ url: Redacted.make(url) })))
    expect(error.message).toContain("another SqlClient")
    expect(await stored()).toEqual([])
  })

  it.each([
    ["commit", [1, 3]],
    ["rollback", []]
  ])("joins a pg client's transaction, which ends in %s", async (end, expected) => {
    const { url, run, database, insert, stored } = await openServer()
    const client = await connectTo(url)
    const joined = database.join(client)
    await client.query("begin")
    const undone = Effect.ignore(database.transaction(Effect.zip(insert(2), Effect.fail("no"))))
    await run(joined(Effect.all([insert(1), undone, database.transaction(joined(insert(3)))])))
    expect(await stored()).toEqual([])
    await client.query(end)
    expect(await stored()).toEqual(expected)
  })

  it("runs a lone statement on a client without BEGIN, but no transaction", async () => {
    const { url, run, fail, database, insert, stored } = await openServer()
    const joined = database.join(await connectTo(url))
    await run(joined(insert(1)))
    expect((await fail(joined(database.transaction(insert(2))))).message).toContain("Send BEGIN")
    expect(await stored()).toEqual([1])
  })

  it("notifies when the transaction commits", async () => {
    const { url, run, fail, sql } = await openServer()
    const listener = await connectTo(url)
    const heard = new Promise((resolve) => listener.once("notification", resolve))
    await listener.query("listen news")
    await fail(sql.withTransaction(Effect.zip(sql.notify("news", "undone"), Effect.fail("no"))))
    await run(sql.withTransaction(sql.notify("news", "it's done")))
    expect(await heard).toMatchObject({ payload: "it's done" })
  })

  it("prepares statements on a direct connection, unless told not to", async () => {
    const count = async (options: DatabaseOptions) => {
      const { run, database } = await openServer(options)
      return (await run(database.prepared("select from pg_prepared_statements"))).length
    }
    expect([await count({}), await count({ preparedStatements: false })]).toEqual([1, 0])
  })
})
