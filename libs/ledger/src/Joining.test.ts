import { anEntry, connectTo, describeOnServer, serverDatabase, sqlOn, untilWaiting } from "@countersign/testing"
import { Effect, Either, Fiber } from "effect"
import { expect, it } from "vitest"
import { openLedger } from "./ledger.fixture.js"

const names = Array.from({ length: 12 }, (_, at) => `b${at}`)
const atOnce = (effects) => Effect.all(effects, { concurrency: "unbounded", mode: "either" })
const outcome = Either.match({ onLeft: ({ _tag }) => _tag, onRight: ({ entry }) => entry.targetId })

it("joins concurrent appends, and gives each caller its own entry", async () => {
  const { ledger, statementsOf, tailed } = await openLedger()
  const [answers, statements] = await statementsOf(
    atOnce(names.map((targetId) => ledger.append(anEntry({ targetId }))))
  )
  expect(statements.length).toBeLessThan(names.length)
  expect(answers.map(outcome)).toEqual(names)
  expect(await tailed()).toEqual(expect.arrayContaining(answers.map(({ right }) => right.entry)))
})

it("tells replays from first appends within a group", async () => {
  const { run, ledger, targets } = await openLedger()
  const keys = ["a", "b", "a", "c", "b", "c"]
  const answers = await run(atOnce(keys.map((key) => ledger.append(anEntry({ targetId: key, idempotencyKey: key })))))
  expect(answers.map(outcome)).toEqual(keys)
  expect(answers.filter(({ right }) => right.replayed)).toHaveLength(3)
  expect((await targets()).sort()).toEqual(["a", "b", "c"])
})

it.each([
  ["IdempotencyConflict", { idempotencyKey: "taken" }],
  ["InvalidInput", { amendsActionId: "00000000-0000-7000-8000-000000000000" }],
  ["Unavailable", { summary: "forbidden" }]
])("fails only the caller who earned %s", async (error, bad) => {
  const { run, ledger, database, targets } = await openLedger()
  await run(database.query("alter table countersign.entries add check (summary <> 'forbidden')"))
  await run(ledger.append(anEntry({ organizationId: "acme", targetId: "first", idempotencyKey: "taken" })))
  const inputs = names.map((targetId) =>
    anEntry({ targetId, ...(targetId === "b5" && { organizationId: "acme", ...bad }) })
  )
  expect((await run(atOnce(inputs.map((input) => ledger.append(input))))).map(outcome)).toEqual(names.with(5, error))
  expect((await targets()).sort()).toEqual(names.toSpliced(5, 1).sort())
})

it("never joins appends that are inside a transaction", async () => {
  const { run, fail, ledger, database, targets } = await openLedger()
  const all = atOnce(names.map((targetId) => ledger.append(anEntry({ targetId }))))
  await Promise.all([run(ledger.append(anEntry())), fail(database.transaction(Effect.zipRight(all, Effect.fail(0))))])
  expect(await targets()).toEqual(["b1"])
})

describeOnServer("a group", () => {
  it("does not wait for a transaction that holds one member's key", async () => {
    const databaseUrl = await serverDatabase()
    const { run, ledger } = await openLedger({ databaseUrl })
    const [client, contested] = [await connectTo(databaseUrl), anEntry({ idempotencyKey: "k" })]
    await client.query("begin")
    await run(ledger.append(contested, { client }))
    const stuck = [run(ledger.append(contested)), run(ledger.append(contested))]
    await Promise.all(names.map((targetId) => run(ledger.append(anEntry({ targetId })))))
    await client.query("commit")
    expect(await Promise.all(stuck)).toMatchObject([{ replayed: true }, { replayed: true }])
  })

  it("leaves out a write whose caller is interrupted while it waits for a connection", async () => {
    const { run, ledger, database, targets } = await openLedger({
      databaseUrl: await serverDatabase(),
      maxConnections: 1
    })
    const held = await database.pool.connect()
    const fibers = await run(
      Effect.forEach(names, (targetId) => Effect.forkDaemon(ledger.append(anEntry({ targetId }))))
    )
    // One waits alone, and the others as a group.
    await expect.poll(() => database.pool.waitingCount).toBe(2)
    await run(Fiber.interruptAll([fibers[0], fibers[5]]))
    held.release()
    const answers = await run(Fiber.joinAll(fibers.toSpliced(5, 1).slice(1)))
    expect(answers.map(({ entry }) => entry.targetId)).toEqual(names.toSpliced(5, 1).slice(1))
    expect((await targets()).sort()).toEqual(names.toSpliced(5, 1).slice(1).sort())
  })

  it("is not sent again once its connection is lost, since it may have been committed", async () => {
    const databaseUrl = await serverDatabase()
    const { run, ledger, targets } = await openLedger({ databaseUrl })
    await sqlOn(
      databaseUrl,
      `create function slow() returns trigger language plpgsql as 'begin perform pg_sleep(20); return new; end';
       create trigger slow before insert on countersign.entries for each row when (new.target_id <> 'b0') execute function slow()`
    )
    const answers = run(atOnce(names.slice(0, 3).map((targetId) => ledger.append(anEntry({ targetId })))))
    await untilWaiting(databaseUrl, "Timeout")
    const end = `select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'`
    const timer = setInterval(() => void sqlOn(databaseUrl, end), 100)
    const [, ...lost] = await answers.finally(() => clearInterval(timer))
    expect(lost.map(({ left }) => left.reason)).toEqual(["ConnectionLost", "ConnectionLost"])
    expect(await targets()).toEqual(["b0"])
  })
})
