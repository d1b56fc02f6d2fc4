import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, mkdirSync, mkdtempSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs"
import { connect } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { bundled, mutantBytes } from "@countersign/testing"
import { tryLock } from "@countersign/files"
import { Duration, Effect, Exit, Logger, LogLevel, Scope } from "effect"
import pg from "pg"
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest"
import { changesIn } from "./Channels.js"
import { type EmbeddedOptions, neverRan, openEmbedded } from "./index.js"
import * as Wire from "./Wire.js"

const root = mkdtempSync(join(tmpdir(), "embedded-"))
const template = join(root, "template")
const children: Array<ChildProcess> = []
const range = (length: number) => Array.from({ length }, (_, at) => at)
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 10 })

const copy = (name: string) => {
  const path = join(root, name)
  cpSync(template, path, { recursive: true })
  return path
}

const open = async (dataDir: string, options?: EmbeddedOptions) => {
  const scope = Effect.runSync(Scope.make())
  const config = await openEmbedded(dataDir, options).pipe(
    Scope.extend(scope),
    Logger.withMinimumLogLevel(LogLevel.Error),
    Effect.runPromise
  )
  const pool = new pg.Pool({ ...config, max: 8 })
  pool.on("error", () => undefined).on("connect", (client) => client.on("error", () => undefined))
  const client = async () => {
    const client = new pg.Client(config).on("error", () => undefined)
    await client.connect()
    return client
  }
  const close = async () => {
    await pool.end()
    await Effect.runPromise(Scope.close(scope, Exit.void))
  }
  return { pool, client, close }
}

const start = (dataDir: string) => {
  const fixture = bundled(new URL("client.fixture.ts", import.meta.url))
  const child = spawn(process.execPath, [fixture, dataDir])
  children.push(child)
  let log = ""
  child.stderr.on("data", (chunk) => (log += chunk))
  const exited = once(child, "close")
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  const next = async (): Promise<unknown> => JSON.parse((await lines.next()).value ?? `Exited early: ${log}`)
  const opened = next()
  return {
    opened,
    log: () => log,
    query: async (sql: string) => {
      await opened
      child.stdin.write(`${sql}\n`)
      return next()
    },
    leave: async () => (child.stdin.end(), (await exited)[0]),
    kill: async () => (child.kill("SIGKILL"), await exited)
  }
}

const heardBy = (client: pg.Client) => {
  const heard: Array<string> = []
  client.on("notification", ({ channel, payload }) => heard.push(`${channel}=${payload}`))
  return heard
}

let firstUse: { logs: string; statuses: ReadonlyArray<unknown> }

beforeAll(async () => {
  // What a process killed during the first creation leaves behind.
  mkdirSync(join(template, "postgres.new"), { recursive: true })
  writeFileSync(join(template, "postgres.new", "PG_VERSION"), "19\n")
  const processes = range(3).map(() => start(template))
  await Promise.all(processes.map(({ opened }) => opened))
  await processes[0]!.query("create table notes (id int primary key); create table starters (id int)")
  await Promise.all(processes.map((one, at) => one.query(`insert into starters values (${at})`)))
  const statuses = await Promise.all(processes.map((one) => one.leave()))
  firstUse = { statuses, logs: processes.map((one) => one.log()).join("") }
})

afterAll(() => {
  for (const child of children) child.kill("SIGKILL")
  rmSync(root, { recursive: true, force: true })
})

describe("one owner", () => {
  let db: Awaited<ReturnType<typeof open>>
  let dataDir: string
  const rows = async (sql: string, values?: Array<unknown>) => (await db.pool.query(sql, values)).rows
  beforeAll(async () => {
    dataDir = copy("one")
    db = await open(dataDir)
  })
  afterAll(() => db.close())

  it("is created once by processes that start together, which all exit cleanly", async () => {
    expect(firstUse.statuses).toEqual([0, 0, 0])
    expect(firstUse.logs.trim().split("\n")).toEqual([expect.stringContaining("Creating the embedded database")])
    expect(await rows("select count(*)::int from starters")).toEqual([{ count: 3 }])
  })

  it("runs in UTC, behind a private socket", async () => {
    expect(await rows("show timezone")).toEqual([{ TimeZone: "UTC" }])
    expect(statSync(join(dataDir, "run")).mode & 0o777).toBe(0o700)
  })

  it("keeps apart the parameters, statements and transactions of 8 connections", async () => {
    await rows("create table mixed (worker int, round int)")
    await Promise.all(
      range(8).map(async (worker) => {
        const client = await db.pool.connect()
        for (const round of range(30)) {
          const named = { name: "same-name", text: `select $1::int + ${worker} as sum`, values: [round] }
          expect((await client.query(named)).rows).toEqual([{ sum: round + worker }])
          await expect(client.query("select 1 / $1::int", [0])).rejects.toMatchObject({ code: "22012" })
          await client.query("begin")
          await client.query("insert into mixed values ($1, $2)", [worker, round])
          await client.query(round % 2 === 0 ? "commit" : "rollback")
        }
        client.release()
      })
    )
    expect(await rows("select count(*)::int, max(round % 2) from mixed")).toEqual([{ count: 120, max: 0 }])
  })

  it("hands out the session in order of arrival", async () => {
    const [holder, ...waiters] = await Promise.all(range(5).map(db.client))
    await Promise.all(waiters.map((waiter) => waiter.query("create temp sequence if not exists turn")))
    await holder!.query("begin")
    const turns = []
    for (const waiter of waiters.reverse()) {
      turns.push(waiter.query("select nextval('turn')::int as turn"))
      await holder!.query("select 1")
    }
    await holder!.query("commit")
    expect((await Promise.all(turns)).map(({ rows }) => rows[0].turn)).toEqual([1, 2, 3, 4])
  })

  it("rolls back, and forgets the statements of, a connection that drops", async () => {
    const client = await db.client()
    await client.query("begin")
    await client.query({ name: "dropped", text: "insert into notes values ($1)", values: [1] })
    client.connection.stream.destroy()
    expect(await rows("select * from notes")).toEqual([])
    expect(await rows("select name from pg_prepared_statements where name like '%dropped'")).toEqual([])
  })

  it("notifies only the connections that listen", async () => {
    const [stays, leaves, regrets] = await Promise.all([db.client(), db.client(), db.client()])
    const heard = [stays, leaves, regrets].map(heardBy)
    await stays.query('LISTEN "jobs:insert"; listen Other')
    await leaves.query('LISTEN "jobs:insert"')
    await regrets.query("begin; listen other; rollback")
    await rows("select pg_notify($1, 'a')", ["jobs:insert"])
    await leaves.query("UNLISTEN *")
    await rows(`notify "jobs:insert", 'b'; notify other, 'c'`)
    await Promise.all([stays, leaves, regrets].map((client) => client.query("select 1")))
    expect(heard).toEqual([["jobs:insert=a", "jobs:insert=b", "other=c"], ["jobs:insert=a"], []])
  })

  it("carries 64 MiB each way", async () => {
    const bytes = Buffer.alloc(64 * 2 ** 20, "x")
    const [row] = await rows("select convert_from($1::bytea, 'UTF8') as text", [bytes])
    expect(row.text.length).toBe(bytes.length)
  })

  it("refuses COPY FROM STDIN and runaway recursion, and carries on", async () => {
    await expect(rows("copy notes from stdin")).rejects.toThrow("does not support it")
    await rows(
      "create function dive(n int) returns int language plpgsql as 'begin return case n when 0 then 0 else dive(n - 1) end; end'"
    )
    await expect(rows("select dive(-1)")).rejects.toMatchObject({ code: "54001" })
    expect(await rows("select dive(20)")).toEqual([{ dive: 0 }])
  })

  it.each([
    ["no startup", Buffer.from("GET / HTTP/1.1\r\n\r\n"), "version 3.0"],
    ["an unknown message", Buffer.concat([Wire.startup, Buffer.from("?\0\0\0\x04")]), "does not understand"],
    ["a length too small", Buffer.concat([Wire.startup, Buffer.from("Q\0\0\0\0")]), "does not understand"],
    ["a length too large", Buffer.concat([Wire.startup, Buffer.from("Q\x7f\0\0\0")]), "256 MiB"],
    ["an endless name", Buffer.concat([Wire.startup, Buffer.from("P\0\0\0\x05x"), Wire.sync]), "no end"]
  ])("survives %s on its socket", async (_name, garbage, complaint) => {
    const socket = connect(join(dataDir, "run", "socket"))
    socket.write(garbage)
    expect(Buffer.concat(await socket.toArray()).toString()).toContain(complaint)
    expect(await rows("select 1 as one")).toEqual([{ one: 1 }])
  })

  it("survives damaged messages on its socket", async () => {
    const valid = Buffer.from(
      "P\0\0\0\x12\0select 1;;\0\0\0B\0\0\0\x0c\0\0\0\0\0\0\0\0E\0\0\0\x09\0\0\0\0\0S\0\0\0\x04"
    )
    for (const garbage of mutantBytes(valid, 40)) {
      const socket = connect(join(dataDir, "run", "socket")).on("error", () => undefined)
      await once(socket.end(Buffer.concat([Wire.startup, garbage])).resume(), "close")
      await vi.waitFor(async () => expect(await rows("select 1 as one")).toEqual([{ one: 1 }]), { timeout: 30_000 })
    }
  })

  it("restarts an engine that crashes, and keeps what was committed", async () => {
    const exitCode = process.exitCode
    await rows("insert into notes values (7)")
    const error = await rows("select repeat('[', 1000000)::jsonb").catch((error) => error)
    expect(error.message).toContain("will restart")
    expect(neverRan(error)).toBe(false)
    expect(await rows("select id from notes")).toEqual([{ id: 7 }])
    expect(process.exitCode).toBe(exitCode)
  })
})

describe("takeover", () => {
  it("hides a clean handover, in a deep directory reached by two names", async () => {
    const dataDir = copy(join("deep".repeat(30), "er".repeat(30)))
    symlinkSync(dataDir, join(root, "alias"))
    const owner = await open(dataDir)
    const guest = await open(join(root, "alias"))
    const [writer, waiter, listener] = await Promise.all([guest.client(), guest.client(), guest.client()])
    const insert = (id: number) => ({ name: "insert", text: "insert into notes values ($1)", values: [id] })
    const heard = heardBy(listener)
    await listener.query("listen news")
    await waiter.query(insert(1))
    await writer.query("begin")
    const waiting = waiter.query(insert(2))
    const closed = owner.close()
    await eventually(() =>
      expect(
        once(
          connect(join(root, "alias", "run", "socket"))
            .end()
            .resume(),
          "close"
        )
      ).rejects.toThrow()
    )
    await writer.query(insert(3))
    await writer.query("commit")
    await Promise.all([closed, waiting, writer.query(insert(4)), listener.query("select 1")])
    await writer.query("notify news, 'after'")
    await eventually(() => expect(heard).toEqual(["news=after"]))
    expect((await writer.query("select array_agg(id order by id) as ids from notes")).rows).toEqual([
      { ids: [1, 2, 3, 4] }
    ])
    await guest.close()
  })

  it("loses no acknowledged write when one owner leaves and the next is killed", async () => {
    const dataDir = copy("killed")
    const first = start(dataDir)
    const second = await first.opened.then(() => start(dataDir))
    await second.opened
    const db = await open(dataDir)
    const idle = await db.client()
    await idle.query("select 1")
    expect(await first.leave()).toBe(0)
    expect(await second.query("insert into notes values (0)")).toEqual([])

    const acknowledged = [0]
    const failures: Array<unknown> = []
    let next = 1
    let target = Infinity
    const writers = range(4).map(async () => {
      while (acknowledged.length < target) {
        const id = next++
        await db.pool.query("insert into notes values ($1)", [id]).then(
          () => acknowledged.push(id),
          (error) => failures.push(error)
        )
      }
    })
    await eventually(() => expect(acknowledged.length).toBeGreaterThan(100))
    await second.kill()
    target = acknowledged.length + 100
    await Promise.all(writers)

    const stored = (await idle.query("select id from notes")).rows.map(({ id }) => id)
    expect(stored).toEqual(expect.arrayContaining(acknowledged))
    expect(failures.length).toBeLessThanOrEqual(4)
    // A statement sent twice would fail on the primary key instead.
    for (const failure of failures) expect(failure).toMatchObject({ reason: "ConnectionLost" })
    expect(failures.some(neverRan)).toBe(false)
    await db.close()
  })

  it("bounds the waits for a transaction that does nothing", async () => {
    const dataDir = copy("stalled")
    const owner = await open(dataDir, { stallTimeout: Duration.millis(100), closeTimeout: Duration.millis(100) })
    const guest = await open(dataDir)
    const [holder, waiter] = await Promise.all([guest.client(), guest.client()])
    await holder.query("begin; insert into notes values (1)")
    await expect(waiter.query("insert into notes values ($1)", [2])).rejects.toThrow("idle transaction")
    await holder.query("insert into notes values (3)")
    await owner.close()
    await expect(holder.query("commit")).rejects.toThrow()
    expect((await waiter.query("select * from notes")).rows).toEqual([])
    await guest.close()
  })
})

it("names a lock holder that never serves", async () => {
  const dataDir = mkdtempSync(join(root, "held-"))
  const error = await tryLock(join(dataDir, "lock")).pipe(
    Effect.andThen(openEmbedded(dataDir, { ownerTimeout: Duration.millis(50) })),
    Effect.scoped,
    Effect.flip,
    Effect.runPromise
  )
  expect(error.message).toContain("Another process holds")
  expect(neverRan(new Error("wrapped", { cause: error }))).toBe(true)
})

it("names a data directory that cannot be used, and one that is damaged", async () => {
  const failure = (path: string) => Effect.runPromise(Effect.flip(Effect.scoped(openEmbedded(path))))
  expect((await failure(join(template, "lock"))).message).toContain("Cannot keep the embedded database in")
  const damaged = copy("damaged")
  writeFileSync(join(damaged, "postgres", "global", "pg_control"), "")
  const exitCode = process.exitCode
  expect((await failure(damaged)).message).toContain("Cannot start the embedded database in")
  expect(process.exitCode).toBe(exitCode)
})

it("reads channels past strings and comments", () => {
  expect(changesIn(`select '; listen a', $x$; listen b$x$; -- listen c\n LISTEN /* d */ "E""e"; unlisten F`)).toEqual([
    { listen: true, channel: 'E"e' },
    { listen: false, channel: "f" }
  ])
})
