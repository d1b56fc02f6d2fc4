import { once } from "node:events"
import { statSync } from "node:fs"
import { connect } from "node:net"
import { join } from "node:path"
import { mutantBytes, scratchFolder } from "@countersign/testing"
import { afterAll, beforeAll, expect, it, vi } from "vitest"
import { heardBy, open, range } from "./embedded.fixture.js"
import { neverRan } from "./index.js"
import * as Wire from "./Wire.js"

let db: Awaited<ReturnType<typeof open>>
const dataDir = scratchFolder()
const rows = async (sql: string, values?: Array<unknown>) => (await db.pool.query(sql, values)).rows

beforeAll(async () => {
  db = await open(dataDir)
  await rows("create table notes (id int primary key)")
})
afterAll(() => db.close())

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
  const valid = Buffer.from("P\0\0\0\x12\0select 1;;\0\0\0B\0\0\0\x0c\0\0\0\0\0\0\0\0E\0\0\0\x09\0\0\0\0\0S\0\0\0\x04")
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
