import { ApprovalService } from "@countersign/approvals"
import { Payloads } from "@countersign/payloads"
import { readRules } from "@countersign/rules"
import {
  agent,
  approve,
  call,
  createRefunds,
  deny,
  entries,
  hold,
  query,
  refunded,
  refundTool,
  start,
  user
} from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { executeAdmittedCreatedTargetCommand, executeGuardedCommand } from "countersign"
import { Effect, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { ActiveRules } from "./ActiveRules.js"
import { ToolActionPolicyGate } from "./Gate.js"
import { defineTool } from "./Tool.js"

const action = "invoice.refund"
const small = { name: "small", action, when: "input.amount <= 100", then: "allow" }
const large = {
  name: "large",
  action: "invoice.*",
  when: "input.amount > 1000",
  then: "hold",
  policy: { quorum: 2, risk: "high" }
}
const embargo = {
  name: "embargo",
  action: "*",
  when: "input.invoice == 'xx'",
  then: "deny",
  message: "We do not trade there."
}

const shop = async (rules, declared = { approval: "conditional" }, database = undefined) => {
  const harness = await start({ tools: [refundTool(declared)], ...(rules && { rules: { rules } }) }, database)
  if (database === undefined) await harness.run(createRefunds)
  return harness
}
const args = (amount, control = {}, invoice = "i1") => [agent(), "refund", { invoice, amount }, control] as const
const refund = (...given) => call(...args(...given))
const held = (...given) => hold(...args(...given))
const approvals = (use) => Effect.flatMap(ApprovalService, use)
const request = (id) => approvals((service) => service.get(id))
const change = (rules) =>
  Effect.flatMap(Effect.zip(ActiveRules, readRules({ data: { rules } })), ([active, set]) =>
    active.activate("default", set)
  )
const dryRun = (...given) => Effect.flatMap(ToolActionPolicyGate, (gate) => gate.dryRun(...args(...given)))

describe.each(["external", "database"])("rules for a tool with a %s effect", (effect) => {
  it("allow, hold and deny by what the call says, and say why", async () => {
    const { run, fail } = await shop([small, large, embargo], { approval: "conditional", effect })
    await run(refund(100))
    expect(await fail(refund(101))).toMatchObject({ code: "APPROVAL_REQUIRED", rules: [] })
    const { approvalId, rules, message } = await fail(refund(1001))
    expect([rules, message]).toEqual([["large"], expect.stringContaining("The rule large holds")])
    expect(await fail(refund(1, {}, "xx"))).toMatchObject({
      code: "AUTHORIZATION_DENIED",
      rules: ["embargo"],
      message: expect.stringContaining("We do not trade there.")
    })

    expect(await run(approve(approvalId))).toMatchObject({
      status: "pending",
      risk: "high",
      rules: { decidedBy: ["large"] }
    })
    await run(approve(approvalId, user("u2")))
    await run(refund(1001))
    expect(await run(refunded)).toEqual([100, 1001])

    const [published] = await run(entries({ actionName: "countersign.rules.published" }))
    const decided = (await run(entries({ actionName: action }))).filter(({ event }) => event.rules)
    expect(decided.map(({ event, evaluatedRisk }) => [event._tag, event.rules, evaluatedRisk])).toEqual([
      ["Started", { version: published.event.version, decidedBy: ["small"] }, "low"],
      ["Refused", { version: published.event.version, decidedBy: ["embargo"] }, "low"],
      ["Started", { version: published.event.version, decidedBy: ["large"] }, "high"]
    ])
  })
})

it("lets no allow lower `required`, and lets a hold raise `never`", async () => {
  expect(await (await shop([small], { approval: "required" })).fail(refund(1))).toMatchObject({
    code: "APPROVAL_REQUIRED"
  })
  const { run } = await shop([large], {})
  await run(refund(1000))
  const approvalId = await run(held(1001))
  await run(Effect.all([approve(approvalId), approve(approvalId, user("u2"))]))
  await run(refund(1001, { approvalId }))
  expect(await run(refunded)).toEqual([1000, 1001])
})

it("grants nothing that a scope refuses", async () => {
  const { fail } = await start({ tools: [{ ...refundTool(), scopes: ["refund"] }], rules: { rules: [small] } })
  expect(await fail(refund(1))).toMatchObject({ reason: "MissingScope" })
})

it("needs the policy of every matching hold met, and the action's own", async () => {
  const by = (name, policy) => ({ name, action, then: "hold", policy })
  const { run, fail } = await shop(
    [by("finance", { approverScope: "finance", lifetime: "2h" }), by("two", { quorum: 2 })],
    {
      approval: "conditional",
      policy: { approvers: ["boss"] }
    }
  )
  const id = await run(held(1))
  const statusAfter = async (voter) => (await run(approve(id, voter))).status
  expect(await statusAfter(user("u1"))).toBe("pending")
  expect(await statusAfter(user("u2", { scopes: ["finance"] }))).toBe("pending")
  expect((await fail(refund(1))).code).toBe("APPROVAL_REQUIRED")
  expect(await statusAfter(user("boss"))).toBe("approved")
  expect((await run(request(id))).policy.lifetimeMillis).toBe(2 * 3600_000)
  await run(refund(1))
})

it("holds when a hold's condition fails and when an allow's does, and quotes no input", async () => {
  const broken = (name, then) => ({ name, action, when: "int(input.invoice) > 0", then })
  const { fail } = await shop([broken("lets", "allow"), broken("stops", "hold")])
  const { rules, message } = await fail(refund(1, {}, "private"))
  expect(rules).toEqual(["stops"])
  expect(message).toMatch(/stops holds this call, since it could not be evaluated.*lets does not allow it/)
  expect(message).not.toContain("private")
})

it("records what an observing rule would have done, and changes nothing", async () => {
  const { run } = await shop([small, { ...embargo, observe: true }])
  await run(refund(1, {}, "xx"))
  const [claim] = await run(entries({ status: "requested" }))
  expect(claim.event.rules).toMatchObject({ decidedBy: ["small"], observed: [{ rule: "embargo", then: "deny" }] })
})

it("replays a command that a newer rule would deny, and denies one that was approved", async () => {
  const { run, fail } = await shop([small])
  await run(refund(1, { idempotencyKey: "k" }, "xx"))
  await run(Effect.flatMap(held(500, {}, "xx"), approve))
  await run(change([small, embargo]))
  expect(await run(refund(1, { idempotencyKey: "k" }, "xx"))).toMatchObject({ replayed: true })
  expect(await fail(refund(500, {}, "xx"))).toMatchObject({ reason: "DeniedByRule" })
})

describe("a change of rules", () => {
  const medium = { name: "medium", action, when: "input.amount > 100 && input.amount <= 1000", then: "hold" }
  const stricter = { ...medium, policy: { approvers: ["boss"] } }

  it.each([
    ["a rule's policy", [stricter, large], ["superseded", "pending"]],
    ["a further hold", [medium, { ...stricter, name: "further" }, large], ["superseded", "pending"]],
    ["another rule's policy", [medium, { ...large, policy: { quorum: 3 } }], ["approved", "superseded"]],
    [
      "a name, a message and an unrelated rule",
      [{ ...medium, name: "mid", message: "Hm." }, large, embargo],
      ["approved", "pending"]
    ]
  ])("in %s voids only the requests whose requirements it changes, for good", async (_, next, statuses) => {
    const { run } = await shop([medium, large])
    const ids = [await run(Effect.tap(held(500), approve)), await run(held(5000))]
    await run(Effect.all([change(next), change([medium, large])]))
    expect((await run(Effect.forEach(ids, request))).map(({ status }) => status)).toEqual(statuses)
    expect(await run(entries({ actionName: "countersign.rules.published" }))).toHaveLength(3)
  })

  it("keeps an approval from before there were rules, where they ask for nothing more", async () => {
    const before = await shop(undefined, { approval: "required" })
    await before.run(Effect.flatMap(held(500), approve))
    const { run } = await shop([small, medium, large], { approval: "required" }, before.database)
    await run(refund(500))
  })

  it("does not get around a person's denial", async () => {
    const { run, fail } = await shop([medium])
    await run(Effect.flatMap(held(500), deny))
    await run(change([stricter]))
    expect(await fail(refund(500))).toMatchObject({ code: "APPROVAL_DENIED" })
  })
})

it("opens the same request when asked ahead, and none for a call that it allows or denies", async () => {
  const { run, fail } = await shop([small, large, embargo])
  const ahead = (amount, invoice = "i1") =>
    approvals((it) => it.request(agent(), { tool: "refund", input: { invoice, amount } }))
  const { id, policy } = await run(ahead(5000))
  expect([await run(held(5000)), policy.quorum]).toEqual([id, 2])
  expect(await fail(ahead(1))).toMatchObject({ code: "ACTION_POLICY_REQUIRED" })
  expect(await fail(ahead(1, "xx"))).toMatchObject({ reason: "DeniedByRule" })
})

it("says in a dry run what would happen, and records and spends nothing", async () => {
  const daily = { name: "daily", action, limit: { sum: "input.amount", within: "24h", max: 100 }, then: "hold" }
  const { run } = await shop([small, large, embargo, daily])
  const approvalId = await run(held(500))
  await run(refund(60, { idempotencyKey: "k" }))
  const counts = query(
    "select (select count(*) from countersign.entries) as entries, count(*) from countersign.payloads"
  )
  const before = await run(counts)
  const outlooks = [
    dryRun(40),
    dryRun(40),
    dryRun(41),
    dryRun(500),
    dryRun(5000),
    dryRun(1, {}, "xx"),
    dryRun("1"),
    dryRun(60, { idempotencyKey: "k" })
  ]
  expect(await run(Effect.all(outlooks))).toMatchObject([
    { would: "run", rules: ["small"] },
    { would: "run" },
    { would: "hold", rules: ["daily"], approvalId: null },
    { would: "hold", approvalId },
    { would: "hold", rules: ["daily", "large"], policy: { quorum: 2 } },
    { would: "refuse", rules: ["embargo"], error: { reason: "DeniedByRule" } },
    { would: "refuse", error: { code: "INVALID_INPUT" } },
    { would: "replay" }
  ])
  expect(await run(counts)).toEqual(before)
})

describe("other kinds of tool", () => {
  const tool = (declared, handler) =>
    defineTool({
      name: "refund",
      description: "",
      input: Schema.Struct({ invoice: Schema.String, amount: Schema.Int }),
      action: { name: action, targetType: "invoice", ...declared },
      handler
    })
  const target = { commandTargetField: "invoice" }

  it("count a guarded command's evaluator as a rule", async () => {
    const guarded = tool({ ...target, approval: "conditional", enforcement: "handler" }, ({ amount }, { admitted }) =>
      executeGuardedCommand(
        { admitted },
        { lock: Effect.succeed(1), evaluate: () => ({ approvalRequired: amount === 7 }), execute: () => Effect.void }
      )
    )
    const { run, fail } = await start({ tools: [guarded], rules: { rules: [small, large, embargo] } })
    await run(refund(500))
    expect(await fail(refund(7))).toMatchObject({ code: "APPROVAL_REQUIRED", rules: [] })
    expect(await fail(refund(5000))).toMatchObject({ code: "APPROVAL_REQUIRED", rules: ["large"] })
    expect(await fail(refund(1, {}, "xx"))).toMatchObject({ reason: "DeniedByRule" })
  })

  it("hold a created command, and replay it once it has run", async () => {
    const created = tool({ createdTarget: {} }, (_, { admitted }) =>
      executeAdmittedCreatedTargetCommand(
        { admitted },
        { create: () => Effect.succeed({ value: 1, targetId: "new" }), replay: () => Effect.succeed(1) }
      )
    )
    const { run } = await start({ tools: [created], rules: { rules: [{ ...large, policy: undefined }] } })
    await run(Effect.flatMap(held(5000, { idempotencyKey: "k" }), approve))
    expect(await run(Effect.repeatN(refund(5000, { idempotencyKey: "k" }), 1))).toMatchObject({ replayed: true })
  })

  it("let a command run in its handler's own transaction unless a rule does hold it", async () => {
    const nested = tool({ createdTarget: {} }, (_, { admitted }) =>
      Effect.flatMap(SqlClient, (sql) =>
        sql.withTransaction(
          executeAdmittedCreatedTargetCommand(
            { admitted },
            { create: () => Effect.succeed({ value: 1, targetId: "new" }), replay: () => Effect.succeed(1) }
          )
        )
      )
    )
    const limit = { name: "one", action, then: "hold", limit: { within: "1h", max: 1 } }
    const { run, fail } = await start({ tools: [nested], rules: { rules: [limit] } })
    await run(refund(1, { idempotencyKey: "a" }))
    expect(await fail(refund(1, { idempotencyKey: "b" }))).toMatchObject({ reason: "InsideTransaction" })
    expect(await run(query("select id from countersign.approvals"))).toEqual([])
  })

  it("apply to a read that is otherwise not recorded", async () => {
    const read = tool({ ...target, kind: "read", ledger: "none" }, () => Effect.succeed("seen"))
    const { run, fail } = await start({ tools: [read], rules: { rules: [small, large, embargo] } })
    expect(await run(refund(1))).toMatchObject({ entryId: null })
    expect((await fail(refund(5000))).code).toBe("APPROVAL_REQUIRED")
    expect((await fail(refund(1, {}, "xx"))).reason).toBe("DeniedByRule")
  })
})

describe("a summary", () => {
  const textOf = (reference) => Effect.flatMap(Payloads, (payloads) => payloads.read("default", reference))
  const summarized = async (declared, invoice, more = {}) => {
    const { run } = await start({ tools: [refundTool({ approval: "required", ...declared })], ...more })
    const { summary } = await run(Effect.flatMap(held(150_000, {}, invoice), request))
    return { text: summary && (await run(textOf(summary))).value, summary, all: JSON.stringify(await run(entries())) }
  }
  const template = "Refund {{ money(input.amount, 'EUR') }} of {{ input.invoice }}"

  it.each([
    ["a template", { summary: template }, {}],
    ["a function", { summary: ({ invoice }) => `Refund €1,500.00 of ${invoice}` }, {}],
    ["the rules", {}, { rules: { actions: [{ name: "invoice.*", targetType: "invoice", summary: template }] } }]
  ])("from %s is kept as a payload of its command's subjects, and in no entry", async (_, declared, more) => {
    const { text, summary, all } = await summarized(declared, "pay_17", more)
    expect([text, summary.subjects]).toEqual(["Refund €1,500.00 of pay_17", ["invoice:pay_17"]])
    expect(all).not.toContain("1,500")
  })

  it("has no secret, is one inert line within its limit, and never stops a call", async () => {
    const summary = ({ invoice, amount }) => `${invoice} ${amount} ${"é".repeat(5000)}`
    const { text } = await summarized({ summary, secretFields: ["amount"] }, "a\r\n\u001b[2J")
    expect(text).toMatch(/^a\\u\{d\}\\u\{a\}\\u\{1b\}\[2J \[secret\] é+…$/)
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(4096)
    expect((await summarized({ summary: () => JSON.parse("{") }, "i1")).text).toBeNull()
  })

  it("that is not a valid template is refused at start-up, by its tool's name", () =>
    expect(start({ tools: [refundTool({ summary: "{{ input. }}" })] })).rejects.toThrow("Tool refund: summary"))
})

describe.each(["external", "database"])("a command with a %s effect that no rule holds any longer", (effect) => {
  const once = { name: "once", action, when: "input.amount > 10", then: "hold" }
  const later = { ...once, when: "input.amount > 1000" }

  it("still meets its denial", async () => {
    const { run, fail } = await shop([once], { approval: "never", effect })
    await run(Effect.flatMap(held(50), (id) => deny(id)))
    await run(change([later]))
    expect((await fail(refund(50))).code).toBe("APPROVAL_DENIED")
    await run(refund(51))
    expect(await run(refunded)).toHaveLength(1)
  })

  it("uses up its approval, which so cannot let it run again", async () => {
    const afterNow = { ...once, when: `now < timestamp('${new Date(Date.now() + 86_400_000).toISOString()}')` }
    const { run } = await shop([afterNow], { approval: "never", effect })
    const id = await run(held(50))
    await run(approve(id))
    await run(change([{ ...once, when: `now < timestamp('${new Date(Date.now() + 1).toISOString()}')` }]))
    expect((await run(request(id))).status).toBe("approved")
    await run(refund(50))
    expect((await run(request(id))).usedAt).toEqual(expect.any(String))
  })
})

describe("a hold's policy", () => {
  it("cannot loosen the default policy of an action that requires approval", async () => {
    const loose = { name: "loose", action, then: "hold", policy: { lifetime: "300 days", retries: 5 } }
    const { run } = await shop([loose], { approval: "required" })
    const { policy } = await run(Effect.flatMap(held(1), request))
    expect([policy.name, policy.lifetimeMillis, policy.retries]).toEqual(["countersign.rules", 86_400_000, undefined])
  })

  it("that adds nothing leaves an earlier approval good", async () => {
    const { run } = await shop([embargo], { approval: "required" })
    await run(Effect.flatMap(held(1), (id) => approve(id)))
    await run(change([{ name: "all", action, then: "hold" }]))
    await run(refund(1))
    expect(await run(refunded)).toHaveLength(1)
  })

  it("stands through another rule's change where its condition reads a secret", async () => {
    const secret = { name: "secret", action, when: "input.amount == 7", then: "hold" }
    const { run } = await shop([secret], { approval: "never", secretFields: ["amount"] })
    const id = await run(held(7))
    await run(change([secret, embargo]))
    expect((await run(request(id))).status).toBe("pending")
  })
})
