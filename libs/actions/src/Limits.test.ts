import { ApprovalService } from "@countersign/approvals"
import { Journal, LedgerStore, Projections } from "@countersign/ledger"
import { readRules } from "@countersign/rules"
import { Database } from "@countersign/sql"
import {
  agent,
  anEntry,
  approve,
  call,
  describeOnServer,
  entries,
  hold,
  query,
  start,
  user
} from "@countersign/testing"
import { Effect, Schema, Stream } from "effect"
import pg from "pg"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { usageKey, usageLookup } from "./Limits.js"
import { limitUsage } from "./LimitUsage.js"
import { OutcomeService } from "./OutcomeService.js"
import { defineTool } from "./Tool.js"

/** It ends as its input says, or as `during` does. */
const payer = (effect, during = () => Effect.void) =>
  defineTool({
    name: "pay",
    description: "",
    input: Schema.Struct({
      to: Schema.String,
      cents: Schema.optional(Schema.Unknown),
      ends: Schema.optional(Schema.String)
    }),
    action: { name: "pay", targetType: "till", effect },
    resolveTarget: () => Effect.succeed("till"),
    ...(effect === "external" && { outcomeOf: (error) => error }),
    handler: (input) => Effect.zipRight(during(input), input.ends ? Effect.fail(input.ends) : Effect.void)
  })

const open = async (limit = {}, { effect = "external", database = undefined, during = undefined, ...rule } = {}) => {
  const rules = {
    rules: [
      {
        name: "daily",
        action: "pay",
        then: "hold",
        limit: { sum: "input.cents", per: "principal.id", within: "24h", max: 100, ...limit },
        ...rule
      }
    ]
  }
  const harness = await start({ tools: [payer(effect, during)], rules }, database)
  const usage = (only) =>
    Effect.flatMap(readRules({ data: rules }), (set) => Stream.runCollect(limitUsage(set, "default", only)))
  return {
    ...harness,
    usage: async (only) => [...(await harness.run(usage(only)))],
    used: async () => [...(await harness.run(usage()))][0]?.used ?? 0
  }
}

const pay = (cents, more = {}, by = agent(), control = {}) => call(by, "pay", { to: "x", cents, ...more }, control)
const answer = (effect) => Effect.match(effect, { onSuccess: () => "ran", onFailure: ({ code }) => code })
const answers = (calls) => Effect.forEach(calls, answer)
const differences = Effect.flatMap(Projections, ({ check }) =>
  Effect.map(Stream.runCollect(check), (found) => [...found])
)
const held = "APPROVAL_REQUIRED"

it("lets calls through up to the limit exactly, in decimals, for each principal and organization", async () => {
  const { run, usage } = await open({ max: 0.3 })
  const others = [pay(0.3, {}, agent("a2")), pay(0.3, {}, agent("a1", { organizationId: "acme" }))]
  expect(await run(answers([pay(0.1), pay(0.2), pay(1e-9), pay(0), ...others]))).toEqual([
    "ran",
    "ran",
    held,
    "ran",
    "ran",
    "ran"
  ])
  expect(await usage({ per: "a1" })).toMatchObject([{ rule: "daily", used: 0.3, left: 0 }])
  expect((await usage()).map(({ per }) => per).sort()).toEqual(["a1", "a2"])
})

it("counts calls without `sum`, only those that its condition picks, and can deny", async () => {
  const { run } = await open({ sum: undefined, max: 2 }, { then: "deny", when: "input.to == 'x'" })
  expect(await run(answers([pay(9), pay(9, { to: "y" }), pay(9), pay(9), pay(9, { to: "y" })]))).toEqual([
    "ran",
    "ran",
    "ran",
    "AUTHORIZATION_DENIED",
    "ran"
  ])
})

it.each([undefined, null, "5", [5], -5])(
  "takes the amount %j for past the limit, and approved it lowers no total",
  async (cents) => {
    const { run, used } = await open()
    await run(pay(50))
    await run(Effect.flatMap(hold(agent(), "pay", { to: "x", cents }), approve))
    await run(pay(cents))
    expect(await used()).toBe(50)
  }
)

it("counts approved calls, and not held or replayed ones", async () => {
  const { run, used } = await open()
  await run(Effect.repeatN(pay(60, {}, agent(), { idempotencyKey: "k" }), 3))
  const approvalId = await run(Effect.repeatN(hold(agent(), "pay", { to: "x", cents: 70 }), 3))
  expect(await used()).toBe(60)
  await run(Effect.zipRight(approve(approvalId), pay(70)))
  expect(await used()).toBe(130)
})

describe("a call's share", () => {
  const resolve = (outcome) =>
    Effect.flatMap(
      Effect.zip(OutcomeService, entries({ actionName: "pay", status: "requested" })),
      ([outcomes, claims]) =>
        outcomes.resolve(user(), { entryId: claims.at(-1).id, outcome, reason: "Checked.", confirmed: true })
    )

  it.each([
    ["no_effect", undefined, 0],
    ["failed", undefined, 60],
    ["unknown", undefined, 60],
    ["unknown", "did_not_happen", 0],
    ["unknown", "happened", 60],
    ["failed", "did_not_happen", 0],
    ["no_effect", "did_not_happen", 0],
    ["no_effect", "happened", 60]
  ])("after %s, resolved as %s, is %i", async (ends, resolution, share) => {
    const { run, fail, used } = await open()
    await run(pay(10))
    await fail(pay(60, { ends }))
    if (resolution) await run(resolve(resolution))
    expect([await used(), await run(differences)]).toEqual([10 + share, []])
  })

  it("goes back with a rollback", async () => {
    const { run, used } = await open({}, { effect: "database" })
    expect(await run(answers([pay(60, { ends: "failed" }), pay(70)]))).toEqual(["TOOL_FAILED", "ran"])
    expect(await used()).toBe(70)
  })
})

describe("once a limit has room again", () => {
  /** The first call holds the whole limit while `meanwhile` runs, and then leaves no effect. */
  const whileFull = async (meanwhile) => {
    let result
    const during = ({ ends }) =>
      ends ? Effect.promise(async () => (result = await harness.run(meanwhile))) : Effect.void
    const harness = await open({}, { during, policy: { approvers: ["u1"] } })
    await harness.fail(pay(100, { ends: "no_effect" }))
    return { ...harness, request: () => harness.run(Effect.flatMap(ApprovalService, (it) => it.get(result))) }
  }
  const ask = hold(agent(), "pay", { to: "x", cents: 5 })

  it("a call that it held runs, and leaves no request behind", async () => {
    const { run, request } = await whileFull(ask)
    await run(pay(5))
    expect((await request()).status).toBe("superseded")
  })

  it("an approval that was given meanwhile is used up", async () => {
    const { run, request } = await whileFull(Effect.tap(ask, approve))
    await run(pay(5))
    expect((await request()).usedAt).not.toBeNull()
  })

  it("a denial still stands", async () => {
    const denied = Effect.tap(ask, (approvalId) =>
      Effect.flatMap(ApprovalService, (it) => it.deny(user(), { approvalId, confirmed: true }))
    )
    expect((await (await whileFull(denied)).fail(pay(5))).code).toBe("APPROVAL_DENIED")
  })
})

it("keeps a key from the input out of every entry and row, and finds it again in another process", async () => {
  const first = await open({ per: "input.to" })
  await first.run(pay(80, { to: "jane@example.com" }))
  const { run, usage } = await open({ per: "input.to" }, { database: first.database })
  expect(await run(answers([pay(30, { to: "jane@example.com" }), pay(30)]))).toEqual([held, "ran"])
  expect(
    JSON.stringify([await run(entries()), await run(query("select * from countersign.limits")), await usage()])
  ).not.toContain("jane")
  expect(await usage({ per: "jane@example.com" })).toMatchObject([{ used: 80 }])

  const elsewhere = await open({ per: "input.to" })
  await elsewhere.run(pay(80, { to: "jane@example.com" }))
  expect((await usage()).map(({ id }) => id)).not.toContain((await elsewhere.usage())[0].id)
})

it("is checked and repaired by a rebuild", async () => {
  const { run, used } = await open()
  await run(pay(80))
  await run(query("update countersign.limits set used = 0"))
  expect(await run(differences)).toMatchObject([{ projection: "limits", problem: "changed" }])
  expect([await used(), await run(answer(pay(30)))]).toEqual([80, held])
})

it("gives the exact total for a window that starts anywhere, with uses given back out of order", async () => {
  let seed = 20_261_229
  const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below
  const gates = new Map()
  const during = ({ to }) => Effect.promise(() => new Promise((resolve) => gates.set(to, resolve)))
  const { run, usage } = await open({ max: 1e9 }, { during })
  const running = []
  for (let at = 0; at < 40; at++) {
    const to = `c${at}`
    running.push([to, run(answer(pay(1 + random(1000), { to, ...(random(2) && { ends: "no_effect" }) })))])
    await vi.waitUntil(() => gates.has(to), { interval: 1, timeout: 20_000 })
    while (running.length > (at === 39 ? 0 : random(6))) {
      const [[ending, done]] = running.splice(random(running.length), 1)
      gates.get(ending)()
      await done
    }
  }
  const [{ id }] = await usage()
  const events = await run(entries({ targetId: id }))
  await run(Effect.flatMap(LedgerStore, (ledger) => ledger.append(anEntry({ targetId: id }))))
  const returned = new Set(events.map(({ event }) => event.use))
  expect(returned.size).toBeGreaterThan(10)

  const [journal, database] = await run(Effect.all([Journal, Database]))
  for (const { occurredAt } of [...events, { occurredAt: new Date().toISOString() }]) {
    const withinMillis = Math.max(1, Date.now() - Date.parse(occurredAt))
    const key = usageKey({ id, organizationId: "default", withinMillis })
    const { now, get } = await run(journal.load([[usageLookup, key]]))
    const { total } = await run(
      database.one(
        `select coalesce(sum((event ->> 'amount')::numeric), 0)::text as total from countersign.entries
         where stream = $1 and event ->> '_tag' = 'Used' and stream_version <> all($2)
           and occurred_at > $3::timestamptz - $4 * interval '1 millisecond'`,
        [`limit/${id}`, [...returned].filter(Boolean), now, withinMillis]
      )
    )
    expect(get(usageLookup, key).inWindow).toBe(total)
  }
})

it("frees a use as the window slides past it", async () => {
  const { run } = await open({ within: "2s" })
  expect(await run(answers([pay(100), pay(1)]))).toEqual(["ran", held])
  await expect.poll(() => run(answer(pay(100))), { timeout: 20_000, interval: 200 }).toBe("ran")
  expect(await run(answer(pay(2)))).toBe(held)
})

describeOnServer("calls that race for the last of a limit", () => {
  const burst = (count, more = {}) =>
    Effect.forEach(Array(count).keys(), (at) => answer(pay(10, { to: `c${at}`, ...more })), {
      concurrency: "unbounded"
    })

  it.each(["external", "database"])(
    "spend exactly the limit from two processes, and a restart refills nothing (%s)",
    async (effect) => {
      const first = await open({}, { effect })
      const second = await open({}, { effect, database: first.database })
      const all = (await Promise.all([first.run(burst(10)), second.run(burst(10))])).flat()
      expect(all.filter((each) => each === "ran")).toHaveLength(10)
      await second.stop()
      const restarted = await open({}, { effect, database: first.database })
      expect([await restarted.run(answer(pay(1))), await restarted.used(), await restarted.run(differences)]).toEqual([
        held,
        100,
        []
      ])
    }
  )

  it("cost statements in proportion to their number, also when all give their share back", async () => {
    const { run, used } = await open({ max: 1e6 })
    const sent = vi.spyOn(pg.Client.prototype, "query")
    onTestFinished(() => sent.mockRestore())
    await run(burst(100))
    expect(sent.mock.calls.length).toBeLessThan(100)
    expect(new Set(await run(burst(50, { ends: "no_effect" })))).toEqual(new Set(["TOOL_FAILED"]))
    expect(sent.mock.calls.length).toBeLessThan(100 + 50 * 12)
    expect(await used()).toBe(1000)
  })

  it("do not wait for a caller with another key", async () => {
    const during = ({ to }) =>
      to === "slow" ? Effect.promise(() => harness.run(pay(1, {}, agent("a2")))) : Effect.void
    const harness = await open({}, { effect: "database", during })
    expect(await harness.run(answer(pay(1, { to: "slow" })))).toBe("ran")
  })
})
