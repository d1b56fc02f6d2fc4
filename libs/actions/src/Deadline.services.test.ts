import { spawn } from "node:child_process"
import { once } from "node:events"
import { DelegationService } from "@countersign/access"
import { Database } from "@countersign/sql"
import { agent, bundled, call, createRefunds, entries, refunded, refundTool, start, user } from "@countersign/testing"
import { serverDatabase, sqlOn, throughPgBouncer, throughProxy, untilWaiting } from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { executeAdmittedCreatedTargetCommand, defineTool } from "countersign"
import { Effect, Schema } from "effect"
import { expect, it, onTestFinished, vi } from "vitest"

const input = { invoice: "i", amount: 1 }
const refund = (caller = agent(), idempotencyKey = "k", tool = "refund") =>
  call(caller, tool, input, { idempotencyKey })
const late = { code: "TOOL_FAILED", detail: expect.stringContaining("deadline") }
const openWriters = async (url) => (await sqlOn(url, "select from countersign.open_writers")).length

it.each([
  ["directly", false],
  ["behind PgBouncer", true]
])("ends a stopped process's transactions %s, while its waiters hold one connection", async (_, pooled) => {
  const url = await serverDatabase()
  const tools = [refundTool({ effect: "database" }), refundTool({}, { name: "outside" })]
  const { run } = await start({ tools }, { databaseUrl: url, maxConnections: 3 })
  const [delegations, database] = await run(Effect.all([DelegationService, Database, createRefunds]))
  const grant = async (by, id) => {
    const delegation = await run(delegations.grant(by, { to: { type: "agent", id }, scopes: [], budget: 100 }))
    return agent(id, { delegationId: delegation.id })
  }
  const caller = await grant(user(), "a1")
  const delegates = await Promise.all(["b", "c", "d", "e"].map((id) => grant(caller, id)))

  const databaseUrl = pooled ? await throughPgBouncer(url) : url
  const program = bundled(new URL("./stops.fixture.ts", import.meta.url))
  const child = spawn(process.execPath, [program, JSON.stringify({ databaseUrl, silenceTimeout: 1200, caller })])
  onTestFinished(() => void child.kill("SIGKILL"))
  let printed = ""
  child.stdout.on("data", (text) => (printed += text))
  await vi.waitUntil(() => printed.includes("stopping"), { timeout: 60_000 })

  const waiters = [
    ...Array.from({ length: 12 }, (_, at) => refund(caller, `k${at}`)),
    ...delegates.map((delegate) => refund(delegate, "k", "outside"))
  ].map((waiter) => run(Effect.either(waiter)))
  await untilWaiting(url, "Lock")
  // The waiters have been through the pool's queue before this.
  await run(database.query("select pg_sleep(0.1)"))
  expect(await openWriters(url)).toBe(2)
  expect(await run(delegations.revoke(user(), { delegationId: caller.delegationId }))).toMatchObject({
    status: "revoked"
  })
  const refusals = (await Promise.all(waiters)).flatMap(({ left }) => left?.reason ?? [])
  expect(new Set(refusals)).toEqual(new Set(["DelegationRevoked"]))
  await vi.waitUntil(async () => (await openWriters(url)) === 0, { timeout: 20_000 })

  child.kill("SIGCONT")
  await once(child, "close")
  expect(printed).toMatch(/deadline.*\nConnectionLost/)
  expect(await run(refunded)).not.toContain(666)
  expect(await run(entries({ targetType: "stopped" }))).toEqual([])
})

const open = async (tool) => {
  const url = await serverDatabase()
  const proxy = await throughProxy(url)
  const harness = await start({ tools: [tool] }, { databaseUrl: proxy.url, silenceTimeout: 900 })
  await harness.run(createRefunds)
  return { ...harness, url, proxy }
}

const within = (deadline, after = Effect.void) => refundTool({ effect: "database", deadline }, { after })

it("commits nothing for a handler that blocks the event loop past its deadline", async () => {
  const block = Effect.sync(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400))
  const { run, fail } = await open(within("300 millis", block))
  expect(await fail(refund())).toMatchObject(late)
  expect(await run(refunded)).toEqual([])
})

it("refuses a COMMIT that arrives past the deadline", async () => {
  const { run, fail, proxy } = await open(within("300 millis"))
  proxy.delay("commit\0", 600)
  expect(await fail(refund())).toMatchObject(late)
  expect(await run(refunded)).toEqual([])
})

it("ends a handler's statement that would run on after its connection is closed", async () => {
  const { fail, url } = await open(
    within(
      "300 millis",
      Effect.flatMap(SqlClient, (sql) => sql`select pg_sleep(600)`)
    )
  )
  expect(await fail(refund())).toMatchObject(late)
  await vi.waitUntil(async () => (await openWriters(url)) === 0, { timeout: 20_000 })
})

it.each([
  ["its executor's", (work) => work],
  ["its own", (work) => Effect.flatMap(SqlClient, (sql) => sql.withTransaction(work))]
])("tells of the doubt when the deadline finds a handler waiting for %s COMMIT", async (_, around) => {
  const create = defineTool({
    name: "refund",
    description: "",
    input: Schema.Struct({ invoice: Schema.String, amount: Schema.Int }),
    action: { name: "refund.create", targetType: "refund", risk: "medium", createdTarget: {}, deadline: "600 millis" },
    handler: (_, { admitted }) =>
      around(
        executeAdmittedCreatedTargetCommand(
          { admitted },
          { create: () => Effect.succeed({ value: 1, targetId: "r" }), replay: () => Effect.succeed(2) }
        )
      )
  })
  const { run, fail, proxy } = await open(create)
  proxy.silenceAfter("commit\0")
  expect(await fail(refund())).toMatchObject({ code: "UNAVAILABLE", reason: "ConnectionLost" })
  expect(await run(refund())).toMatchObject({ replayed: true })
  expect(await run(entries({ status: "failed" }))).toEqual([])
})
