import {
  agent,
  approve,
  call,
  createRefunds,
  entries,
  hold,
  query,
  refunded,
  refundTool,
  start
} from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { Effect, Schema, Tracer } from "effect"
import { describe, expect, it } from "vitest"
import { defineTool } from "./Tool.js"

const input = { invoice: "i1", amount: 10 }

const echo = (more = {}, action = {}) =>
  defineTool({
    name: "echo",
    description: "",
    input: Schema.Struct({ id: Schema.String, data: Schema.optional(Schema.Unknown) }),
    action: { name: "thing.echo", targetType: "thing", commandTargetField: "id", ...action },
    handler: (received) => Effect.succeed(received),
    ...more
  })

it("refuses each missing precondition, records it, and never runs the handler", async () => {
  const strict = refundTool({ confirmation: "required", idempotency: "required" })
  const tool = { ...strict, scopes: ["refund"], actorTypes: ["staff"] }
  const { run, fail } = await start({ tools: [tool] })
  await run(createRefunds)
  const staff = agent("a1", { scopes: ["refund"], actorType: "staff" })
  const control = { confirmed: true, idempotencyKey: "k" }

  const refusals = [
    [
      call({ ...staff, scopes: ["other"] }, tool, input, control),
      { code: "AUTHORIZATION_DENIED", reason: "MissingScope" }
    ],
    [call({ ...staff, actorType: "customer" }, tool, input, control), { reason: "ActorTypeNotAllowed" }],
    [call({ ...staff, actorType: null }, tool, input, control), { reason: "ActorTypeNotAllowed" }],
    [call(staff, tool, input, { idempotencyKey: "k" }), { code: "CONFIRMATION_REQUIRED" }],
    [call(staff, tool, input, { ...control, confirmed: "true" }), { code: "INVALID_INPUT", field: "confirmed" }],
    [call(staff, tool, input, { confirmed: true }), { code: "INVALID_INPUT", field: "idempotencyKey" }],
    [call(staff, tool, input, { ...control, targetId: "i2" }), { code: "INVALID_INPUT", field: "targetId" }],
    [call(staff, tool, input, { ...control, approvalId: "apr_1" }), { code: "INVALID_INPUT", field: "approvalId" }],
    [call(staff, tool, { ...input, invoice: "" }, control), { code: "INVALID_INPUT", field: "invoice" }],
    [call(staff, tool, { ...input, amount: "ten" }, control), { code: "INVALID_INPUT", field: "amount" }],
    [call(staff, tool, { ...input, extra: 1 }, control), { code: "INVALID_INPUT", field: "extra" }],
    [call(staff, "nothing", input, control), { code: "NOT_FOUND" }],
    [call(staff, refundTool(), input, control), { code: "ACTION_POLICY_REQUIRED", reason: "NotSelected" }]
  ] as const
  for (const [attempt, error] of refusals) expect(await fail(attempt)).toMatchObject(error)

  expect(await run(refunded)).toEqual([])
  const recorded = await run(entries({ principalId: "a1" }))
  expect(recorded.map(({ status, event }) => [status, event?._tag])).toEqual(refusals.map(() => ["denied", "Refused"]))
  expect((await run(call(staff, tool, input, control))).value).toEqual({ paid: 10 })
})

it("refuses a caller with no concrete principal, and records nothing in anyone's name", async () => {
  const { run, fail } = await start({ tools: [echo()] })
  expect(await fail(call({ callerType: "agent", userId: "u1" }, "echo", { id: "1" }))).toMatchObject({
    reason: "NoPrincipal"
  })
  expect(await run(entries({ principalId: "u1" }))).toEqual([])
})

it.each([
  [{ approval: "conditional" }, "ConditionalPolicy"],
  [{ commandTargetField: undefined, createdTarget: {}, enforcement: "gate" }, "CreatedTarget"]
])("fails closed for %j", async (action, reason) => {
  const { fail } = await start({ tools: [echo({ handler: () => Effect.dieMessage("ran") }, action)] })
  const error = await fail(call(agent(), "echo", { id: "1" }, { idempotencyKey: "k" }))
  expect(error).toMatchObject({ code: "ACTION_POLICY_REQUIRED", reason })
})

it("withholds the result of a handler-enforced tool that used no executor", async () => {
  const { run, fail } = await start({ tools: [echo({}, { enforcement: "handler", approval: "required" })] })
  expect(await fail(call(agent(), "echo", { id: "1" }))).toMatchObject({ reason: "NotEnforced" })
  expect(await run(entries({ targetId: "1" }))).toMatchObject([
    { summary: "Refused: ACTION_POLICY_REQUIRED (NotEnforced)" }
  ])
})

it("takes the target from a resolver or the organization, and refuses one that moves", async () => {
  let moves = 0
  const resolved = (name, resolveTarget) => echo({ name, resolveTarget }, { name, commandTargetField: undefined })
  const { run, fail } = await start({
    tools: [
      resolved("steady", ({ id }) => Effect.succeed(`owner-of-${id}`)),
      resolved("moving", () => Effect.sync(() => `t${moves++}`)),
      echo({}, { commandTargetField: undefined, collection: true })
    ]
  })
  await run(call(agent(), "steady", { id: "1" }))
  await run(call(agent("a1", { organizationId: "acme" }), "echo", { id: "1" }))
  expect(await run(entries({ targetId: "owner-of-1" }))).toHaveLength(2)
  expect(await run(entries({ organizationId: "acme", targetId: "acme" }))).toHaveLength(2)
  expect(await fail(call(agent(), "moving", { id: "1" }))).toMatchObject({ reason: "TargetChanged" })
  expect(await run(entries({ actionName: "moving", status: "requested" }))).toEqual([])
})

it("refuses input that JSON cannot hold, or that is past a limit", async () => {
  const { fail } = await start({ tools: [echo()] })
  const deep = Array.from({ length: 100_000 }).reduce((inner) => [inner], 0)
  for (const data of [new Date(), new Map(), new Set(), JSON.parse('{"__proto__":1}'), deep, "x".repeat(9 << 20)]) {
    expect(await fail(call(agent(), "echo", { id: "1", data }))).toMatchObject({ code: "INVALID_INPUT" })
  }
})

describe.each([
  ["a fresh id", () => crypto.randomUUID()],
  ["the time", () => new Date().toISOString()]
])("an input whose schema fills in %s", (_, make) => {
  const input = Schema.Struct({
    id: Schema.String,
    meta: Schema.Struct({ ref: Schema.optionalWith(Schema.String, { default: make }) })
  })
  const given = { id: "1", meta: {} }

  it("opens no request that it could never find again, and runs once the field is sent", async () => {
    const { run, fail } = await start({ tools: [echo({ input }, { approval: "required" })] })
    expect(await fail(call(agent(), "echo", given))).toMatchObject({ code: "INVALID_INPUT", field: "meta.ref" })
    expect(await run(query("select from countersign.approvals"))).toEqual([])
    const whole = { id: "1", meta: { ref: "r" } }
    await run(Effect.flatMap(hold(agent(), "echo", whole), approve))
    expect((await run(call(agent(), "echo", whole))).value).toEqual(whole)
  })

  it("runs where it needs no approval, and a repeat of its key names the field", async () => {
    const { run, fail } = await start({ tools: [echo({ input })] })
    const send = call(agent(), "echo", given, { idempotencyKey: "k" })
    await run(send)
    expect(await fail(send)).toMatchObject({
      code: "IDEMPOTENCY_CONFLICT",
      message: expect.stringContaining("meta.ref gets a new value")
    })
  })
})

it("holds and runs an input whose schema fills in a constant", async () => {
  const input = Schema.Struct({ id: Schema.String, unit: Schema.optionalWith(Schema.String, { default: () => "EUR" }) })
  const { run } = await start({ tools: [echo({ input }, { approval: "required" })] })
  await run(Effect.flatMap(hold(agent(), "echo", { id: "1" }), approve))
  expect((await run(call(agent(), "echo", { id: "1" }))).value).toEqual({ id: "1", unit: "EUR" })
})

it("refuses to run inside a caller's transaction", async () => {
  const { fail } = await start({ tools: [echo()] })
  const inside = Effect.flatMap(SqlClient, (sql) => sql.withTransaction(call(agent(), "echo", { id: "1" })))
  expect(await fail(inside)).toMatchObject({ reason: "InsideTransaction" })
})

it("keeps inputs, results and error texts out of entries, spans and jobs", async () => {
  const { run, fail } = await start({
    tools: [
      echo(),
      echo({ name: "held" }, { name: "held", approval: "required" }),
      echo(
        { name: "broken", handler: ({ data }) => Effect.fail(new Error(data)) },
        { name: "broken", effect: "database" }
      )
    ]
  })
  const spans = []
  const recording = (effect) =>
    Effect.tracerWith((tracer) =>
      Effect.withTracer(
        effect,
        Tracer.make({ context: (f) => f(), span: (...args) => spans[spans.push(tracer.span(...args)) - 1] })
      )
    )
  await run(recording(call(agent(), "echo", { id: "1", data: "SECRET" })))
  await fail(recording(call(agent(), "held", { id: "1", data: "SECRET" })))
  const invalid = await fail(recording(call(agent(), "echo", { id: ["SECRET"] })))
  const failed = await fail(recording(call(agent(), "broken", { id: "1", data: "SECRET" })))

  expect(failed).toMatchObject({ code: "TOOL_FAILED", detail: "SECRET" })
  const jobs = await run(query("select payload from countersign_jobs._private_jobs"))
  expect([jobs.length, spans.length]).toEqual([1, 4])
  const traces = spans.map((span) => [[...span.attributes], String(span.status.exit)])
  expect(JSON.stringify([await run(entries()), jobs, traces, invalid.message, failed.message])).not.toContain("SECRET")
})
