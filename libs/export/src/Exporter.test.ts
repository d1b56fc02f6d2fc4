import { Unavailable } from "@countersign/model"
import { anEntry, connectTo, describeOnServer, query, serverDatabase, user } from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { Checkpoints } from "countersign"
import { transactionalSink as asyncTransactionalSink } from "countersign/promises"
import { Effect } from "effect"
import { expect, it, vi } from "vitest"
import { collector, exporter, open, patiently, targetsOf } from "./export.fixture.js"
import { checkExporters } from "./Exporter.js"
import { functionSink, transactionalSink } from "./sinks/Function.js"

const a = { name: "a" }

it("refuses two exporters with one name", () => {
  const twin = exporter(collector().sink)
  expect(checkExporters([twin, twin])).toMatchObject({ left: { message: expect.stringContaining("named a") } })
})

it("records a failure of any kind, waits when it is asked to, and forgets both on success", async () => {
  const { run, service, append, once, failing, status } = await open()
  const [entry] = await append("1")
  let signal: AbortSignal | undefined
  const hang = functionSink((_, context) => new Promise(() => (signal = context.signal)), { timeout: 20 })
  expect(await failing(hang)).toContain("did not finish within 20ms")
  expect(signal?.aborted).toBe(true)
  expect(await failing(functionSink(() => Effect.die("a defect")))).toContain("a defect")
  await failing(functionSink(() => Promise.reject(new Error("NUL \u0000 half \ud800"))))
  const lastError = `NUL \\u{0} half \\u{d800} (Delivering entry ${entry!.id}.)`
  expect(await status()).toMatchObject({ state: "failing", failures: 3, behind: 1, occurredAt: null, lastError })

  await failing(functionSink(() => new Unavailable({ reason: "Sink", message: "Later.", retryAfterSeconds: 60 })))
  const { seen, sink } = collector()
  expect(await failing(sink)).toContain("asked it to wait")
  await run(service.resume(user(), a))
  await failing(functionSink(() => Effect.fail("down")))
  await once(sink)
  expect(seen).toEqual(["1"])
  expect(await status()).toMatchObject({ state: "stopped", failures: 0, behind: 0, lastError: null })
})

it("ends a wait on the record, stays failing until it succeeds, and says when no worker comes", async () => {
  const { run, fail, ledger, service, append, once, status } = await open()
  await append("1")
  await once(functionSink(() => Effect.fail("down"))).catch(() => {})
  await run(query("update countersign.exporters set next_attempt_at = now() + interval '1 hour', asked_to_wait = true"))
  const { seen, sink } = collector()
  await expect(once(sink)).rejects.toThrow("asked it to wait")
  expect(await run(service.retry(user(), a))).toMatchObject({ state: "failing", failures: 1, waitsForWorker: false })
  await run(query("update countersign.exporters set next_attempt_at = next_attempt_at - interval '11 seconds'"))
  expect(await status()).toMatchObject({ state: "failing", waitsForWorker: true })
  await once(sink)
  expect(seen).toContain("1")

  await run(Effect.zipRight(service.retry(user(), a), service.pause(user(), a)))
  expect((await fail(service.retry(user(), a))).message).toContain("is paused")
  expect(await status()).toMatchObject({ state: "paused", waitsForWorker: false })
  expect((await run(ledger.list({ actionName: "countersign.exporter.retry" }))).data).toHaveLength(1)
})

it("pauses, resumes and resets on the record", async () => {
  const { run, fail, ledger, service, append, once, status } = await open()
  const { seen, sink } = collector()
  await once(sink)
  const [, two] = await append("1", "2", "3")
  await run(Effect.repeatN(service.pause(user(), a), 1))
  expect(await once(sink)).toBe(0)
  await run(service.reset(user(), { ...a, past: two!.id, comment: "Poison." }))
  expect(await status()).toMatchObject({ state: "paused" })
  await run(service.resume(user(), a))
  await once(sink)
  expect(seen.splice(0)).toEqual(["1", "3"])

  const [four, five] = await append("4", "5")
  const [six] = await append("6")
  await run(service.reset(user(), { ...a, to: six!.occurredAt }))
  await once(sink)
  expect(seen.splice(0)).toEqual(["6"])
  await run(service.reset(user(), { ...a, to: "start" }))
  expect(await once(sink)).toBe(6)

  for (const input of [{ to: "2999-01-01T00:00Z" }, { past: two!.id }, {}, { to: "start", past: two!.id }]) {
    expect(await fail(service.reset(user(), { ...a, ...input }))).toMatchObject({ code: "INVALID_INPUT" })
  }
  expect(await fail(service.pause(user(), { name: "b" }))).toMatchObject({ code: "NOT_FOUND" })
  expect(await fail(service.pause(user("u", { organizationId: "acme" }), a))).toMatchObject({ reason: "OutsideScope" })
  const reading = Effect.flatMap(Checkpoints, ({ consume }) => consume(a, () => Effect.void))
  expect(await fail(reading)).toMatchObject({ field: "name" })

  const { data } = await run(ledger.list({ targetType: "exporter", order: "asc" }))
  expect(data.map(({ summary }) => summary)).toEqual([
    "Paused.",
    `Reset past one entry. It skips entry ${two!.id}.`,
    "Resumed.",
    `Reset to ${six!.occurredAt}. It skips 2 entries, from ${four!.id} to ${five!.id}.`,
    "Reset to the start. It skips nothing.",
    "Refused: NOT_FOUND"
  ])
})

it("writes exactly once to its own database, and clears after a reset", async () => {
  const { run, service, sql, append, once, failing } = await open()
  await sql("create table copy (target text)")
  await append("1", "2")
  const half = transactionalSink({
    write: () =>
      Effect.flatMap(SqlClient, (sql) => Effect.zipRight(sql`insert into copy values ('x')`, Effect.fail("no"))),
    clear: () => Effect.void
  })
  const whole = asyncTransactionalSink({
    write: (entries, { client }) => client.query("insert into copy select unnest($1::text[])", [targetsOf(entries)]),
    clear: (_, { client }) => client.query("delete from copy")
  })
  for (const _ of ["first", "after a reset"]) {
    await (_ === "first" ? failing(half) : run(service.reset(user(), { ...a, to: "start" })))
    await once(whole)
    await once(whole)
    expect(await sql("select target from copy order by 1")).toEqual([{ target: "1" }, { target: "2" }])
  }
})

describeOnServer("an exporter beside open transactions", () => {
  it.each([
    ["commit", ["before", "early", "late"]],
    ["rollback", ["before", "late"]]
  ])("waits for the %s of one that has appended, and for no other", async (end, delivered) => {
    const databaseUrl = await serverDatabase()
    const { run, ledger, append, supervise } = await open({ databaseUrl })
    const { seen, sink } = collector()
    const [client, unrelated] = [await connectTo(databaseUrl), await connectTo(databaseUrl)]
    await unrelated.query("begin; create table unrelated ()")
    await append("before")
    await client.query("begin")
    await run(ledger.append(anEntry({ targetId: "early" }), { client }))
    await append("late")
    await supervise(sink)
    await expect.poll(() => seen, patiently).toEqual(["before"])
    await client.query(end)
    await expect.poll(() => seen, patiently).toEqual(delivered)
  })
})

describeOnServer("leases", () => {
  it("keep a second worker out until they lapse, and then fence the first", async () => {
    const { run, service, sql, append, once, status } = await open()
    await sql("create table copy (target text)")
    await append("1")
    const second = collector()
    const overtakers = [
      async () => {
        await once(second.sink)
        expect(second.seen).toEqual([])
        await sql("update countersign.exporters set lease_until = now()")
        // It fails, so that only the lease, and not the checkpoint, tells the first that it has lost.
        await once(functionSink(() => Effect.fail("down"))).catch(() => {})
      },
      () => run(service.reset(user(), { ...a, to: "start" }))
    ]
    for (const overtake of overtakers) {
      const write = () =>
        Effect.flatMap(SqlClient, (sql) =>
          Effect.zipRight(sql`insert into copy values ('x')`, Effect.promise(overtake))
        )
      expect(await once(transactionalSink({ write, clear: () => Effect.void }))).toBe(0)
      expect(await sql("table copy")).toEqual([])
      expect(await status()).toMatchObject({ behind: 1 })
    }
  })

  it("stop a delivery that is under way once they are lost", async () => {
    const { sql, append, once } = await open()
    await append("1")
    const stuck = functionSink(async (_, { signal }) => {
      await sql("update countersign.exporters set lease = gen_random_uuid()")
      await new Promise((resolve) => signal.addEventListener("abort", resolve))
    })
    expect(await once(stuck)).toBe(0)
  })

  it("let two workers share a flaky exporter beside a dead one, in order, and obey a pause at once", async () => {
    const one = await open()
    const workers = [one, await open(one.database)]
    const seen: Array<string> = []
    let calls = 0
    const flaky = functionSink((entries) => (++calls % 2 ? Effect.fail("down") : seen.push(...targetsOf(entries))))
    const healthy = collector()
    for (const { supervise } of workers) {
      await supervise(flaky, "flaky")
      await supervise(
        functionSink(() => Effect.never),
        "dead"
      )
      await supervise(healthy.sink)
    }
    for (const target of ["1", "2"]) {
      await one.append(target)
      await vi.waitUntil(() => seen.includes(target) && healthy.seen.includes(target), patiently)
    }
    await one.run(one.service.pause(user(), a))
    await one.append("3")
    await vi.waitUntil(() => seen.includes("3"), patiently)
    expect([seen, healthy.seen]).toEqual([
      ["1", "2", "3"],
      ["1", "2"]
    ])
  })
})
