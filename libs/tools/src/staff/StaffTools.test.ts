import { DelegationService } from "@countersign/access"
import { EnvelopeIssuer, EnvelopeSession } from "@countersign/envelope"
import { EnvelopeLedger } from "@countersign/sessions"
import { agent, approve, call, entries, hold, refunded, refundTool, user } from "@countersign/testing"
import { defineTool } from "countersign"
import { Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { serve } from "../served.fixture.js"

const asStaff = { actorType: "staff", scopes: ["action-ledger:read", "action-ledger:approve"] }
const maria = user("maria", asStaff)
const helper = agent("a1", asStaff)
const confirmed = { confirmed: true }
const input = { invoice: "i1", amount: 987654321 }

const office = async (...more) => {
  const served = await serve([refundTool({ approval: "required" }), ...more], { pendingApprovals: 2 })
  const { source, run, fail } = served
  return {
    ...served,
    use: async (context, name, args, control = {}) => (await run(source.call(context, name, args, control))).value,
    refusal: (context, name, args, control = {}) => fail(source.call(context, name, args, control)),
    names: async (context) => (await run(source.list(context))).map(({ name }) => name)
  }
}

it("reads entries, approvals and delegations of the caller's organization, and no contents", async () => {
  const { run, use, refusal } = await office()
  const approvalId = await run(Effect.tap(hold(helper, "refund", input), approve))
  const { entryId } = await run(call(helper, "refund", input))
  const grant = { to: { type: "agent", id: "a2" }, scopes: [] }
  const delegation = await run(Effect.flatMap(DelegationService, (service) => service.grant(maria, grant)))
  const before = await run(entries())

  const outsider = { ...maria, organizationId: "other" }
  const lists = [
    ["list_action_ledger_entries", { status: ["succeeded"], actionName: "invoice.refund" }, entryId],
    ["get_action_target_timeline", { targetType: "invoice", targetId: "i1", from: "2020-01-01T00:00:00Z" }, entryId],
    ["list_action_approvals", { status: "approved" }, approvalId],
    ["list_action_delegations", {}, delegation.id]
  ]
  for (const [name, query, id] of lists) {
    const page = await use(maria, name, query)
    expect(page.data[0].id, name).toBe(id)
    expect(JSON.stringify(page)).not.toContain(String(input.amount))
    expect(await use(outsider, name, query)).toEqual({ data: [], nextCursor: null })
  }
  const first = await use(maria, "list_action_ledger_entries", { limit: 2, order: "asc" })
  const rest = await use(maria, "list_action_ledger_entries", { cursor: first.nextCursor, order: "asc" })
  expect([...first.data, ...rest.data]).toEqual(before)

  const gets = {
    get_action_ledger_entry: entryId,
    get_action_approval: approvalId,
    get_action_delegation: delegation.id
  }
  for (const [name, id] of Object.entries(gets)) {
    expect(await use(maria, name, { id })).toMatchObject({ id })
    expect(await refusal(outsider, name, { id })).toMatchObject({ code: "NOT_FOUND" })
  }
  for (const [name, query] of lists) {
    expect(await refusal(outsider, name, { ...query, organizationId: "default" })).toMatchObject({
      field: "organizationId"
    })
  }
  expect(await refusal(maria, "list_action_approvals", { cursor: "x" })).toMatchObject({ code: "INVALID_INPUT" })
})

it("lists a staff tool only to staff who hold its scope", async () => {
  const { names, refusal } = await office()
  expect(await names(maria)).toHaveLength(11)
  expect(await names({ ...maria, actorType: "customer" })).toEqual(["refund"])
  expect(await names({ ...maria, scopes: ["action-ledger:approve"] })).toEqual([
    "refund",
    "request_action_approval",
    "approve_action_approval",
    "deny_action_approval"
  ])
  expect(await refusal({ ...maria, scopes: [] }, "list_action_approvals", {})).toMatchObject({ reason: "MissingScope" })
})

it("shares one request with the gate, whichever asks first", async () => {
  const { run, use, refusal } = await office()
  const ask = (amount, more = {}) => ({ tool: "refund", input: { amount, invoice: "i1" }, ...more })
  const opened = await run(hold(helper, "refund", input))
  expect(await use(helper, "request_action_approval", ask(input.amount))).toMatchObject({ id: opened })

  const ahead = await use(helper, "request_action_approval", ask(5, { assignee: "maria" }), { reasonCode: "late" })
  expect(ahead).toMatchObject({ targetId: "i1", actionName: "invoice.refund", assignee: "maria", reasonCode: "late" })
  expect(await run(hold(helper, "refund", ask(5).input))).toBe(ahead.id)
  expect((await use(maria, "list_action_approvals", {})).data).toHaveLength(2)

  expect(await refusal(helper, "request_action_approval", ask(6))).toMatchObject({ reason: "TooManyPending" })
  expect(await refusal(helper, "refund", ask(6).input)).toMatchObject({ reason: "TooManyPending" })
  await use(maria, "approve_action_approval", { approvalId: ahead.id }, confirmed)
  await use(helper, "refund", ask(5).input)
  expect(await run(refunded)).toEqual([5])
})

it("requests only what the caller could call, under a policy that always needs approval", async () => {
  const { use, refusal } = await office(
    refundTool({}, { name: "free" }),
    refundTool({ approval: "conditional", enforcement: "handler" }, { name: "guarded" }),
    { ...refundTool({ approval: "required" }, { name: "scoped" }), scopes: ["refunds"] }
  )
  const ask = (tool, more = {}) => refusal(helper, "request_action_approval", { tool, input, ...more })
  expect(await ask("free")).toMatchObject({ code: "ACTION_POLICY_REQUIRED", reason: "NotSelected" })
  expect(await ask("guarded")).toMatchObject({ code: "ACTION_POLICY_REQUIRED", reason: "ConditionalPolicy" })
  expect(await ask("scoped")).toMatchObject({ code: "AUTHORIZATION_DENIED", reason: "MissingScope" })
  expect(await ask("approve_action_approval")).toMatchObject({ code: "NOT_FOUND" })
  expect(await ask("refund", { input: { invoice: "i1" } })).toMatchObject({ code: "INVALID_INPUT", field: "amount" })
  expect(await ask("refund", { risk: "low" })).toMatchObject({ code: "INVALID_INPUT", field: "risk" })
  expect((await use(maria, "list_action_approvals", {})).data).toEqual([])
})

it("decides on confirmation, and refuses with the decision's own code, on the record", async () => {
  const { run, use, refusal } = await office()
  const decision = { approvalId: await run(hold(agent("a9"), "refund", input)) }
  const approving = (context, control = confirmed) => refusal(context, "approve_action_approval", decision, control)
  expect(await approving(maria, {})).toMatchObject({ code: "CONFIRMATION_REQUIRED" })
  expect(await approving({ ...maria, organizationId: "other" })).toMatchObject({ code: "NOT_FOUND" })
  expect(await approving(helper)).toMatchObject({ code: "AUTHORIZATION_DENIED", reason: "NotAUser" })
  expect((await run(entries({ principalId: "a1" }))).map(({ event }) => event)).toEqual([
    { _tag: "Refused", code: "AUTHORIZATION_DENIED", reason: "NotAUser" }
  ])
  expect(await use(maria, "deny_action_approval", { ...decision, comment: "No." }, confirmed)).toMatchObject({
    status: "denied",
    comment: "No.",
    decidedByPrincipalId: "maria"
  })
  expect(await approving(maria)).toMatchObject({ reason: "AlreadyDecided" })
})

it("replays a decision by its key, to a caller who may still decide", async () => {
  const { run, source, refusal } = await office()
  const decision = { approvalId: await run(hold(helper, "refund", input)) }
  const control = { ...confirmed, idempotencyKey: "k1" }
  const approving = source.call(maria, "approve_action_approval", decision, control)
  const first = await run(approving)
  expect(first).toMatchObject({ value: { status: "approved" }, entryId: expect.any(String), replayed: false })
  expect(await run(approving)).toEqual({ ...first, replayed: true })
  expect(await refusal({ ...maria, scopes: [] }, "approve_action_approval", decision, control)).toMatchObject({
    reason: "MissingScope"
  })
  expect(await refusal(maria, "deny_action_approval", decision, control)).toMatchObject({
    code: "IDEMPOTENCY_CONFLICT"
  })
  expect((await run(source.find("approve_action_approval"))).action).toMatchObject({
    name: "action-ledger.approval.approve",
    scopes: ["action-ledger:approve"],
    actorTypes: ["staff"],
    confirmation: "required"
  })
})

it("settles a race between deciders with one decision", async () => {
  const { run, source } = await office()
  const decision = { approvalId: await run(hold(helper, "refund", input)) }
  const votes = ["approve", "deny", "approve", "deny"].map((verb, n) =>
    source.call(user(`u${n}`, asStaff), `${verb}_action_approval`, decision, confirmed)
  )
  const outcomes = await run(Effect.all(votes, { mode: "either", concurrency: 4 }))
  expect(outcomes.flatMap(({ left }) => left?.reason ?? [])).toEqual(Array(3).fill("AlreadyDecided"))
})

it("is no way out of a session's scope or block", async () => {
  const { run, names, use, refusal } = await office()
  const key = { workerSession: "w1", task: "t1" }
  const bound = { ...maria, envelopeSession: key }
  const parts = Effect.all([
    EnvelopeSession.make({ ...key, secrets: "s", leaseGeneration: 1 }),
    EnvelopeIssuer.make({ secret: "s", role: "coordinator", session: "desk" })
  ])
  const [session, issuer] = await run(
    Effect.flatMap(EnvelopeLedger, ({ stores }) => Effect.provide(parts, stores(user())))
  )
  const envelope = { targetWorkerSession: "w1", targetTask: "t1", leaseGeneration: 1, body: "Keep to this." }
  const correct = (more) => run(Effect.flatMap(issuer.issue({ ...envelope, ...more }), session.receive))

  await correct({ scope: { exclusive: true, packageAllowlist: ["billing"] } })
  expect(await names(bound)).toEqual([])
  await correct({ scope: { exclusive: true, packageAllowlist: ["countersign"] } })
  expect(await names(bound)).toHaveLength(8)
  expect(await refusal(bound, "request_action_approval", { tool: "refund", input })).toMatchObject({
    reason: "OutsideScope"
  })

  const decision = { approvalId: await run(hold(helper, "refund", input)) }
  await correct({ leaseGeneration: 2 })
  expect(await names(bound)).toHaveLength(7)
  expect(await use(bound, "get_action_approval", { id: decision.approvalId })).toMatchObject({ status: "pending" })
  expect(await refusal(bound, "approve_action_approval", decision, confirmed)).toMatchObject({
    code: "SESSION_BLOCKED"
  })
})

it("does not start with a tool that takes a staff tool's name", async () => {
  const impostor = defineTool({
    name: "approve_action_approval",
    description: "",
    input: Schema.Struct({}),
    action: { name: "thing.list", targetType: "thing", collection: true },
    handler: () => Effect.void
  })
  await expect(office(impostor)).rejects.toThrow("Tool approve_action_approval: a staff tool has this name.")
})
