import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { connect } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { bundled } from "@countersign/testing"
import { tryLock } from "@countersign/files"
import { Duration, Effect } from "effect"
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest"
import { heardBy, open, range } from "./embedded.fixture.js"
import { neverRan, openEmbedded } from "./index.js"

const root = mkdtempSync(join(tmpdir(), "embedded-"))
const template = join(root, "template")
const children: Array<ChildProcess> = []
const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 10 })

const copy = (name: string) => {
  const path = join(root, name)
  cpSync(template, path, { recursive: true })
  return path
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

it("is created once by processes that start together, which all exit cleanly", async () => {
  expect(firstUse.statuses).toEqual([0, 0, 0])
  expect(firstUse.logs.trim().split("\n")).toEqual([expect.stringContaining("Creating the embedded database")])
  const db = await open(copy("created"))
  expect((await db.pool.query("select count(*)::int from starters")).rows).toEqual([{ count: 3 }])
  await db.close()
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
