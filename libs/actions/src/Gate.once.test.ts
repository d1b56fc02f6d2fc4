import {
  agent,
  call,
  createRefunds,
  describeOnServer,
  entries,
  query,
  refunded,
  refundTool,
  runFixture,
  start,
  user
} from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { Deferred, Effect, Fiber, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { OutcomeService } from "./OutcomeService.js"
import { defineTool } from "./Tool.js"

const input = { invoice: "i1", amount: 10 }
const key = { idempotencyKey: "k" }

const shop = async (...tools) => {
  const harness = await start({ tools })
  await harness.run(createRefunds)
  return harness
}

const anyInput = (handler, action = {}, more = {}) =>
  defineTool({
    name: "any",
    description: "",
    input: Schema.Struct({ id: Schema.String, data: Schema.optional(Schema.Unknown) }),
    action: { name: "thing.do", targetType: "thing", commandTargetField: "id", ...action },
    handler,
    ...more
  })

/** Makes the database refuse entries with this status. */
const breakLedgerFor = (status) =>
  query(`alter table countersign.entries add constraint broken check (status <> '${status}') not valid`)

describe.each(["database", "external"] as const)("a command whose effect is %s", (effect) => {
  it("is recorded before and after, and a retry replays it", async () => {
    const { run } = await shop(refundTool({ effect, risk: "high" }))
    const first = await run(call(agent(), "refund", input, key))
    expect(await run(call(agent(), "refund", input, key))).toEqual({ ...first, replayed: true })
    expect(await run(refunded)).toEqual([10])
    const [preflight, terminal, ...rest] = await run(entries({ targetId: "i1" }))
    expect(preflight).toMatchObject({
      status: "requested",
      principalId: "a1",
      evaluatedRisk: "high",
      idempotencyKey: "k"
    })
    expect(terminal).toMatchObject({ id: first.entryId, status: "succeeded", causationActionId: preflight.id })
    expect(rest).toEqual([])
  })

  it("is a new command each time without a key", async () => {
    const { run } = await shop(refundTool({ effect }))
    await run(Effect.repeatN(call(agent(), "refund", input), 1))
    expect(await run(refunded)).toEqual([10, 10])
  })

  it("keeps its key to itself: another input, target, tool or principal conflicts", async () => {
    const { run, fail } = await shop(refundTool({ effect }), refundTool({ effect }, { name: "credit" }))
    await run(call(agent(), "refund", input, key))
    for (const reuse of [
      call(agent(), "refund", { ...input, amount: 11 }, key),
      call(agent(), "refund", { ...input, invoice: "i2" }, key),
      call(agent(), "credit", input, key),
      call(agent("a2"), "refund", input, key)
    ]) {
      expect(await fail(reuse)).toMatchObject({ code: "IDEMPOTENCY_CONFLICT" })
    }
    expect(await run(refunded)).toEqual([10])
    expect(await run(call(agent("a1", { organizationId: "acme" }), "refund", input, key))).toMatchObject({
      replayed: false
    })
  })

  it("takes effect once when twenty callers race", async () => {
    const { run } = await shop(refundTool({ effect }, { after: Effect.sleep(30) }))
    const attempt = call(agent(), "refund", input, key).pipe(
      Effect.match({ onFailure: ({ code }) => code, onSuccess: ({ replayed }) => (replayed ? "replayed" : "ran") })
    )
    const outcomes = await run(Effect.replicateEffect(attempt, 20, { concurrency: 20 }))
    const patient = effect === "database" ? ["replayed"] : ["replayed", "IN_PROGRESS"]
    expect(outcomes.filter((outcome) => !patient.includes(outcome))).toEqual(["ran"])
    expect(await run(refunded)).toEqual([10])
  })

  it("does not run if its preflight cannot be written", async () => {
    let ran = false
    const { run, fail } = await shop(anyInput(() => Effect.sync(() => (ran = true)), { effect }))
    await run(breakLedgerFor("requested"))
    expect(await fail(call(agent(), "any", { id: "1" }))).toMatchObject({ code: "UNAVAILABLE" })
    expect(ran).toBe(false)
  })
})

it("replays although the handler changed its input and the caller reordered keys", async () => {
  const { run, fail } = await shop(anyInput(({ data }) => Effect.sync(() => ++data.money.amount)))
  const original = { id: "1", data: { money: { amount: 1, currency: "EUR" } } }
  await run(call(agent(), "any", original, key))
  expect(await run(call(agent(), "any", original, key))).toMatchObject({ replayed: true, value: 2 })
  const send = (money) => call(agent(), "any", { data: { money }, id: "1" }, key)
  expect(await run(send({ currency: "EUR", amount: 1 }))).toMatchObject({ replayed: true })
  expect(await fail(send({ currency: "EUR", amount: 2 }))).toMatchObject({ code: "IDEMPOTENCY_CONFLICT" })
})

it.each([
  ["a date", Schema.Date, ["2026-01-01T00:00:00.000Z", "2026-01-01T00:00:00.001Z"]],
  ["a Map", Schema.Map({ key: Schema.String, value: Schema.Int }), [[["a", 1]], [["a", 2]]]],
  ["a Set", Schema.Set(Schema.Int), [[1], [2]]]
])("tells apart commands that differ only in %s that their schema made", async (_, data, [first, second]) => {
  const input = Schema.Struct({ id: Schema.String, data })
  const { run, fail } = await shop(anyInput(() => Effect.void, {}, { input }))
  const send = (data) => call(agent(), "any", { id: "1", data }, key)
  expect(await run(Effect.repeatN(send(first), 1))).toMatchObject({ replayed: true })
  expect(await fail(send(second))).toMatchObject({ code: "IDEMPOTENCY_CONFLICT" })
})

it("replays a result through its output schema", async () => {
  const { run } = await shop(anyInput(() => Effect.succeed(new Date(5)), {}, { output: Schema.Date }))
  await run(call(agent(), "any", { id: "1" }, key))
  expect(await run(call(agent(), "any", { id: "1" }, key))).toMatchObject({ replayed: true, value: new Date(5) })
})

describe("a result that is hard to keep", () => {
  it("is kept with NUL and a lone surrogate", async () => {
    const { run } = await shop(anyInput(() => Effect.succeed("a\u0000\ud800")))
    await run(call(agent(), "any", { id: "1" }, key))
    expect(await run(call(agent(), "any", { id: "1" }, key))).toMatchObject({ replayed: true, value: "a\u0000\ud800" })
  })

  it.each([
    ["too large", () => "x".repeat(9 << 20), "larger than the limit of 8 MiB"],
    ["not JSON", () => 1n, "could not be encoded"]
  ])("is recorded when it is %s, and the command does not run again", async (_, result, why) => {
    let runs = 0
    const { run, fail } = await shop(anyInput(() => Effect.sync(() => (runs++, result()))))
    expect((await run(call(agent(), "any", { id: "1" }, key))).value === result()).toBe(true)
    expect((await fail(call(agent(), "any", { id: "1" }, key))).message).toContain(why)
    expect([runs, (await run(entries({ targetId: "1", status: "succeeded" }))).length]).toEqual([1, 1])
  })

  it.each([
    ["a Map", new Map([["a", 1]])],
    ["a Set", new Set([1])],
    ["an Error", new Error("why")],
    ["bytes", new Uint8Array(2)],
    ["NaN", Number.NaN],
    [
      "an object with only private fields",
      new (class {
        #cents = 1
        get cents() {
          return this.#cents
        }
      })()
    ]
  ])("is not replayed emptied when it holds %s", async (_, part) => {
    const { run, fail } = await shop(anyInput(() => Effect.succeed({ parts: [part] })))
    expect((await run(call(agent(), "any", { id: "1" }, key))).value.parts[0]).toBe(part)
    expect((await fail(call(agent(), "any", { id: "1" }, key))).message).toContain("was not kept")
  })

  it("replays a Map whole through an output schema, and what has a JSON form as that", async () => {
    const output = Schema.Struct({ map: Schema.Map({ key: Schema.String, value: Schema.Int }), rest: Schema.Unknown })
    const map = new Map([["a", 1]])
    const rest = [
      new Date(5),
      {},
      new (class {
        cents = 1
      })()
    ]
    const { run } = await shop(anyInput(() => Effect.succeed({ map, rest }), {}, { output }))
    const { value } = await run(Effect.repeatN(call(agent(), "any", { id: "1" }, key), 1))
    expect(value).toEqual({ map, rest: ["1970-01-01T00:00:00.005Z", {}, { cents: 1 }] })
  })

  it("is not replayed once it has been altered", async () => {
    const { run, fail } = await shop(refundTool())
    await run(call(agent(), "refund", input, key))
    await run(query(`update countersign.payloads set contents = '{"paid":1000}'`))
    expect((await fail(call(agent(), "refund", input, key))).message).toContain("does not match its recorded hash")
  })
})

describe("a database effect", () => {
  const sqlStep = (text) => Effect.flatMap(SqlClient, (sql) => sql.unsafe(text))

  it.each([
    ["fails", Effect.fail(new Error("no funds")), "TOOL_FAILED"],
    ["throws", Effect.die("bug"), "TOOL_FAILED"],
    ["passes its deadline", Effect.never, "TOOL_FAILED"],
    ["swallows an SQL error", Effect.ignore(sqlStep("select 1 / 0")), "UNAVAILABLE"],
    ["tries to commit early", sqlStep("commit"), "TOOL_FAILED"],
    ["rolls the transaction back behind the client's back", query("rollback"), "UNAVAILABLE"]
  ])("leaves only the record of its failure when its handler %s, and may be retried", async (_, fault, code) => {
    let broken = true
    const after = Effect.suspend(() => (broken ? fault : Effect.void))
    const { run, fail } = await shop(refundTool({ effect: "database", deadline: "1 second" }, { after }))
    expect(await fail(call(agent(), "refund", input, key))).toMatchObject({ code })
    expect(await run(refunded)).toEqual([])
    expect(await run(entries({ targetId: "i1" }))).toMatchObject([{ status: "failed" }])
    broken = false
    expect(await run(call(agent(), "refund", input, key))).toMatchObject({ replayed: false })
  })

  it("is rolled back if its result cannot be recorded", async () => {
    const { run, fail } = await shop(refundTool({ effect: "database" }))
    await run(breakLedgerFor("succeeded"))
    expect(await fail(call(agent(), "refund", input))).toMatchObject({ code: "UNAVAILABLE" })
    expect(await run(refunded)).toEqual([])
  })
})

describe("an outside effect", () => {
  it("replays its failure, and is not dispatched again", async () => {
    const { run, fail } = await shop(refundTool({}, { after: Effect.fail(new Error("declined")) }))
    expect(await fail(call(agent(), "refund", input, key))).toMatchObject({ detail: "declined", replayed: false })
    expect(await fail(call(agent(), "refund", input, key))).toMatchObject({ detail: "declined", replayed: true })
    expect(await run(refunded)).toEqual([10])
    expect((await run(entries({ targetId: "i1" }))).map(({ status }) => status)).toEqual(["requested", "failed"])
  })

  it("is in progress while it runs, and is recorded though its caller gave up", async () => {
    const [started, release] = await Effect.runPromise(Effect.all([Deferred.make(), Deferred.make()]))
    const tool = refundTool({}, { after: Effect.zipRight(Deferred.succeed(started, 1), release) })
    const { run, fail, stop, database } = await shop(tool)
    const caller = await run(Effect.forkDaemon(call(agent(), "refund", input, key)))
    await run(Effect.zipRight(started, Fiber.interrupt(caller)))
    expect(await fail(call(agent(), "refund", input, key))).toMatchObject({ code: "IN_PROGRESS" })

    await Promise.all([stop(), Effect.runPromise(Effect.delay(Deferred.succeed(release, 1), 50))])
    const restarted = await start({ tools: [tool] }, database)
    expect(await restarted.run(call(agent(), "refund", input, key))).toMatchObject({ replayed: true })
  })

  it("is unknown past its deadline", async () => {
    const { run, fail } = await shop(refundTool({ deadline: "500 millis" }, { after: Effect.never }))
    expect(await fail(call(agent(), "refund", input, key))).toMatchObject({ code: "OUTCOME_UNKNOWN" })
    await run(Effect.sleep(20))
    expect(await fail(call(agent(), "refund", input, key))).toMatchObject({ code: "OUTCOME_UNKNOWN" })
    expect(await run(refunded)).toEqual([10])
  })

  it("is unknown if its terminal entry cannot be written", async () => {
    const { run, fail } = await shop(refundTool())
    await run(breakLedgerFor("succeeded"))
    expect(await fail(call(agent(), "refund", input))).toMatchObject({ code: "OUTCOME_UNKNOWN" })
  })
})

describeOnServer("a process that dies after an outside effect", () => {
  it("leaves an unknown outcome, which an operator resolves, and is never run again", async () => {
    const { run, fail, database } = await shop(refundTool())
    const died = await runFixture(new URL("./diesAfterEffect.fixture.ts", import.meta.url), database)
    expect(died.signal).toBe("SIGKILL")
    await expect
      .poll(() => fail(call(agent(), "refund", input, key)), { timeout: 20_000 })
      .toMatchObject({ code: "OUTCOME_UNKNOWN" })
    const outcomes = await run(OutcomeService)
    const [{ id: entryId }] = (await run(outcomes.unresolved())).data
    await run(outcomes.resolve(user(), { entryId, outcome: "happened", reason: "It was paid.", confirmed: true }))
    expect((await run(outcomes.unresolved())).data).toEqual([])
    expect((await fail(call(agent(), "refund", input, key))).message).toContain("will not run again")
    expect(await run(refunded)).toEqual([10])
  })
})

describe("a read", () => {
  const sensitive = { sensitive: { disclosedFields: ["passport"], policy: "need-to-know" } }
  const passport = (action) => anyInput(() => Effect.succeed("P123"), action)

  it("of sensitive data needs a reason, is recorded each time, and keeps no copy of the value", async () => {
    const { run, fail } = await shop(passport(sensitive))
    expect(await fail(call(agent(), "any", { id: "1" }))).toMatchObject({ field: "reasonCode" })
    const read = call(agent(), "any", { id: "1" }, { ...key, reasonCode: "visa" })
    expect(await run(Effect.repeatN(read, 1))).toMatchObject({ value: "P123", replayed: false })
    const detail = { reasonCode: "visa", disclosedFieldSet: ["passport"], decisionPolicy: "need-to-know" }
    expect(await run(entries({ targetId: "1", status: "succeeded" }))).toMatchObject([
      { sensitiveReadDetail: detail },
      {}
    ])
    const kept = (await run(entries({ targetId: "1" }))).flatMap(({ payloads }) => payloads ?? [])
    expect(kept.map(({ payloadKind }) => payloadKind)).toEqual(["command_input", "command_input"])
  })

  it("withholds its value if its entry cannot be written", async () => {
    const { run, fail } = await shop(passport(sensitive))
    await run(breakLedgerFor("succeeded"))
    expect(await fail(call(agent(), "any", { id: "1" }, { reasonCode: "visa" }))).toMatchObject({ code: "UNAVAILABLE" })
  })

  it('leaves no entry with ledger: "none"', async () => {
    const { run } = await shop(passport({ kind: "read", ledger: "none" }))
    expect(await run(call(agent(), "any", { id: "1" }))).toEqual({ value: "P123", entryId: null, replayed: false })
    expect(await run(entries({ targetId: "1" }))).toEqual([])
  })
})
