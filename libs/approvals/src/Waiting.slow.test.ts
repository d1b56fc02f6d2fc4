import { setTimeout as sleep } from "node:timers/promises"
import { Database } from "@countersign/sql"
import { agent, approve, connectTo, deny, describeOnServer, hold, query, refundTool } from "@countersign/testing"
import { sqlOn, start, user } from "@countersign/testing"
import { Effect, Exit, Fiber, Layer, TestClock, TestContext } from "effect"
import pg from "pg"
import { expect, inject, it, onTestFinished, vi } from "vitest"
import { ApprovalService } from "./ApprovalService.js"
import { makeWait } from "./Waiting.js"

const open = async (policy = {}) => {
  const harness = await start({ tools: [refundTool({ approval: "required", policy })] })
  const [approvals, db] = await harness.run(Effect.all([ApprovalService, Database]))
  let amount = 0
  const ask = (by = agent()) => harness.run(hold(by, "refund", { invoice: "i1", amount: ++amount }))
  const wait = (id, options = {}) => approvals.wait(id, { timeout: "1 minute", ...options })
  /** Once this resolves, the reader has read the request of everyone who waited before. */
  const aRound = (id) => harness.run(wait(id, { timeout: 1 }))
  return { ...harness, db, ask, wait, aRound }
}

/** Counts the statements that `work` and everything beside it send. */
const statementsDuring = async (work: () => Promise<unknown>) => {
  const sent = vi.spyOn(pg.Client.prototype, "query")
  onTestFinished(() => sent.mockRestore())
  await work()
  return sent.mock.calls.splice(0).length
}

it("reads for 1,000 waiters as often as for one, and gives each its own answer", async () => {
  const { run, ask, wait, aRound } = await open()
  const ids = await Promise.all(Array.from({ length: 100 }, () => ask()))
  let waiting
  const arriving = await statementsDuring(() => {
    waiting = run(Effect.forEach(Array(10).fill(ids).flat(), (id) => wait(id), { concurrency: "unbounded" }))
    return aRound(ids[0])
  })
  expect(arriving).toBeLessThan(20)

  // A slow machine only lowers the rate.
  const began = performance.now()
  const sent = await statementsDuring(() => sleep(1000))
  expect((sent * 1000) / (performance.now() - began)).toBeLessThan(10)

  await Promise.all(ids.map((id, at) => run(at % 2 ? approve(id) : deny(id))))
  const expected = ids.map((id, at) => ({ id, status: at % 2 ? "approved" : "denied" }))
  expect(await waiting).toMatchObject(Array(10).fill(expected).flat())
})

it("sends nothing while no one waits, and drops only the waiter that is interrupted", async () => {
  const { run, ask, wait, aRound } = await open()
  const [id, other] = [await ask(), await ask()]
  expect(await statementsDuring(() => sleep(400))).toBe(0)

  const [first, staying, last] = await run(Effect.forEach([id, id, other], (each) => Effect.forkDaemon(wait(each))))
  await aRound(id)
  await run(Effect.zipRight(Fiber.interrupt(first), approve(id)))
  expect(await run(Fiber.join(staying))).toMatchObject({ status: "approved" })

  await run(Fiber.interrupt(last))
  expect(await statementsDuring(() => sleep(400))).toBe(0)
  expect(await run(wait(id))).toMatchObject({ status: "approved" })
})

it("keeps organizations apart, also where both wait for one id", async () => {
  const { run, fail, ask, wait, aRound } = await open()
  const [ours, theirs] = [await ask(), await ask(agent("a1", { organizationId: "acme" }))]
  const waiting = run(wait(theirs, { organizationId: "acme" }))
  await aRound(ours)
  expect(await fail(wait(theirs))).toMatchObject({ code: "NOT_FOUND" })
  expect(await fail(wait("apr_none"))).toMatchObject({ code: "NOT_FOUND" })
  expect(await fail(wait("a\0b"))).toMatchObject({ code: "INVALID_INPUT" })
  await run(approve(theirs, user("u1", { organizationId: "acme" })))
  expect(await waiting).toMatchObject({ status: "approved" })
})

it("wakes a waiter when its request lapses, though nothing is appended", async () => {
  const { run, ask, wait } = await open({ lifetime: "700 millis" })
  expect(await run(wait(await ask(), { timeout: "1 hour" }))).toMatchObject({ status: "expired" })
})

it("misses no decision that races with its waiter's arrival", async () => {
  const { run, ask, wait } = await open()
  const ids = await Promise.all(Array.from({ length: 40 }, () => ask()))
  const race = (id, at) =>
    Effect.all([wait(id, { timeout: "1 hour" }).pipe(Effect.delay(at % 8)), approve(id)], { concurrency: 2 }).pipe(
      Effect.delay(at * 10)
    )
  const answers = await run(Effect.forEach(ids, race, { concurrency: "unbounded" }))
  expect(answers.map(([{ status }]) => status)).toEqual(Array(40).fill("approved"))
})

it("fails its waiters when the ledger closes", async () => {
  const { ask, wait, aRound, stop } = await open()
  const id = await ask()
  const refusal = () => Effect.runPromise(Effect.flip(wait(id)))
  const waiting = refusal()
  await aRound(id)
  await stop()
  expect([await waiting, await refusal()]).toMatchObject(Array(2).fill({ code: "UNAVAILABLE", reason: "Unreachable" }))
})

describeOnServer("the reader", () => {
  it("finds a decision that commits after later ones, and not before it commits", async () => {
    const { run, db, database, ask, wait, aRound } = await open()
    const [before, late, early] = [await ask(), await ask(), await ask()]
    await run(approve(before))
    const client = await connectTo(database.databaseUrl)
    await client.query("begin")
    await run(db.join(client)(approve(late)))

    // The waiter that wakes the reader is inside the transaction that holds the decision.
    const waiting = run(db.join(client)(wait(late, { timeout: "1 hour" })))
    expect(await run(db.join(client)(wait(late, { timeout: 1 })))).toMatchObject({ status: "pending" })
    await run(approve(early))
    expect([await run(wait(early)), await aRound(late)]).toMatchObject([{ status: "approved" }, { status: "pending" }])
    await client.query("commit")
    expect(await waiting).toMatchObject({ status: "approved" })
  })

  it("fails only the waiter whose request it cannot decode", async () => {
    const { run, ask, wait, aRound } = await open()
    const [odd, plain] = [await ask(), await ask()]
    const waiting = [odd, plain].map((id) => run(Effect.exit(wait(id))))
    await aRound(plain)
    await run(
      query(
        `insert into countersign.entries select copy.* from countersign.entries as e, jsonb_populate_record(e,
           jsonb_build_object('id', gen_random_uuid(), 'stream_version', 2, 'event', '{"_tag": "Novel"}'::jsonb)) as copy
         where e.stream = $1`,
        [`approval/${odd}`]
      )
    )
    expect(await waiting[0]).toMatchObject({ cause: { _tag: "Die" } })
    await run(approve(plain))
    expect(await waiting[1]).toMatchObject({ value: { status: "approved" } })
  })

  const setReachable = async (databaseUrl: string, reachable: boolean) => {
    const [server, name] = [inject("serverUrl"), new URL(databaseUrl).pathname.slice(1)]
    await sqlOn(server, `alter database ${name} allow_connections ${reachable}`)
    if (!reachable)
      await sqlOn(server, "select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = $1", [name])
  }

  it("keeps its waiters through a short outage, and fails one whose time runs out in it", async () => {
    const { run, fail, database, ask, wait, aRound } = await open()
    const id = await ask()
    const waiting = run(wait(id))
    await aRound(id)
    await setReachable(database.databaseUrl, false)
    expect(await fail(wait(id, { timeout: 1 }))).toMatchObject({ code: "UNAVAILABLE" })
    await setReachable(database.databaseUrl, true)
    await run(approve(id))
    expect(await waiting).toMatchObject({ status: "approved" })
  })

  /** A reader on a test clock, and a wait of a day that lets time pass until it ends. */
  const timedWait = (id: string) =>
    Effect.gen(function* () {
      const waiter = yield* Effect.fork((yield* makeWait)(id, "default", "1 day"))
      const pass = Effect.zipRight(
        Effect.promise(() => sleep(5)),
        TestClock.adjust("1 second")
      )
      while (waiter.unsafePoll() === null) yield* pass
      return { exit: yield* Fiber.await(waiter), seconds: (yield* TestClock.currentTimeMillis) / 1000 }
    }).pipe(Effect.scoped, Effect.provide(Layer.fresh(TestContext.TestContext)))

  it.each([
    ["refuses connections", (url) => setReachable(url, false)],
    ["does not answer", async (url) => (await connectTo(url)).query("begin; lock countersign.entries")]
  ])("gives up on a database that %s for 30 seconds", async (_, breakIt) => {
    const { run, database, ask } = await open()
    const id = await ask()
    await breakIt(database.databaseUrl)
    const { exit, seconds } = await run(timedWait(id))
    expect(Exit.isFailure(exit) && exit.cause).toMatchObject({ error: { code: "UNAVAILABLE" } })
    expect(seconds).toBeGreaterThanOrEqual(30)
    expect(seconds).toBeLessThan(3600)
  })
})
