import { ApprovalService } from "@countersign/approvals"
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
import { Effect, Schema } from "effect"
import { describe, expect, it } from "vitest"
import { defineTool } from "./Tool.js"

const input = { invoice: "i1", amount: 10 }
const required = { approval: "required", risk: "high" } as const
const approvals = (use) => Effect.flatMap(ApprovalService, use)
const pending = approvals((service) =>
  Effect.map(service.list({ status: "pending" }), ({ data }) => data.map(({ id }) => id))
)

const shop = async (...tools) => {
  const harness = await start({ tools })
  await harness.run(createRefunds)
  return harness
}

describe.each(["database", "external"] as const)("an approved command whose effect is %s", (effect) => {
  const tool = refundTool({ ...required, effect })

  it("runs when the same call is repeated, and tells the story on its target", async () => {
    const { run } = await shop(tool)
    const attempt = [agent(), tool, input, { idempotencyKey: "k" }] as const
    const approvalId = await run(hold(...attempt))
    expect(await run(refunded)).toEqual([])
    await run(approve(approvalId))
    expect(await run(call(...attempt))).toMatchObject({ replayed: false })
    expect(await run(call(...attempt))).toMatchObject({ replayed: true })
    expect(await run(refunded)).toEqual([10])
    const story = await run(entries({ targetId: "i1", approvalId }))
    expect(story.map(({ principalId, actionName, status }) => `${principalId} ${actionName} ${status}`)).toEqual([
      "a1 countersign.approval.requested awaiting_approval",
      "u1 countersign.approval.approved approved",
      "a1 countersign.approval.used succeeded",
      "a1 invoice.refund requested",
      "a1 invoice.refund succeeded"
    ])
  })

  it.each([true, false])("has one effect for twenty calls at once (sending the id: %s)", async (sendId) => {
    const { run } = await shop(tool)
    const approvalId = await run(Effect.tap(hold(agent(), tool, input), approve))
    const calls = Array.from({ length: 20 }, (_, n) =>
      Effect.either(
        call(agent(), tool, input, {
          approvalId: sendId ? approvalId : null,
          idempotencyKey: [null, "same", `k${n}`][n % 3]
        })
      )
    )
    const outcomes = await run(Effect.all(calls, { concurrency: 20 }))
    expect(await run(refunded)).toEqual([10])
    expect(outcomes.filter(({ left }) => left?.code === "UNAVAILABLE")).toEqual([])
    expect(await run(pending)).toHaveLength(sendId ? 0 : 1)
  })

  it("opens no second request for retries that race with its run", async () => {
    const { run } = await shop(tool)
    await run(Effect.tap(hold(agent(), tool, input), approve))
    await run(
      Effect.replicateEffect(Effect.either(call(agent(), tool, input, { idempotencyKey: "k" })), 20, {
        concurrency: 20
      })
    )
    expect([await run(refunded), await run(pending)]).toEqual([[10], []])
  })
})

it("binds an approval to its amount, target, tool, organization and principal", async () => {
  const { run, fail } = await shop(refundTool(required), refundTool(required, { name: "credit" }))
  const approvalId = await run(Effect.tap(hold(agent(), "refund", input), approve))
  const misuses = [
    [call(agent(), "refund", { ...input, amount: 1000 }, { approvalId }), { reason: "FingerprintMismatch" }],
    [call(agent(), "refund", { ...input, invoice: "i2" }, { approvalId }), { reason: "TargetMismatch" }],
    [call(agent(), "credit", input, { approvalId }), { reason: "ActionMismatch" }],
    [call(agent("a2"), "refund", input, { approvalId }), { reason: "PrincipalMismatch" }],
    [call(user("a1"), "refund", input, { approvalId }), { reason: "PrincipalMismatch" }],
    [call(agent("a1", { organizationId: "acme" }), "refund", input, { approvalId }), { code: "NOT_FOUND" }],
    [call(agent(), "refund", input, { approvalId: `apr_${"0".repeat(32)}` }), { code: "NOT_FOUND" }]
  ] as const
  for (const [misuse, error] of misuses) expect(await fail(misuse)).toMatchObject(error)

  expect(await run(refunded)).toEqual([])
  expect(await run(entries({ status: "denied" }))).toHaveLength(6)
  expect(await run(entries({ status: "denied", organizationId: "acme" }))).toMatchObject([{ approvalId: null }])
  await run(call(agent(), "refund", input, { approvalId }))
  expect(await fail(call(agent(), "refund", input, { approvalId }))).toMatchObject({ reason: "ApprovalUsed" })
})

it("opens one request however often and however fast the call is made", async () => {
  const { run } = await shop(refundTool(required))
  const ids = await run(Effect.replicateEffect(hold(agent(), "refund", input), 12, { concurrency: 6 }))
  expect([...new Set(ids)]).toEqual(await run(pending))
  expect(new Set(ids).size).toBe(1)
})

it("needs a new approval for a deliberate repeat", async () => {
  const { run } = await shop(refundTool(required))
  const first = await run(Effect.tap(hold(agent(), "refund", input), approve))
  await run(call(agent(), "refund", input))
  expect(await run(hold(agent(), "refund", input))).not.toBe(first)
})

it.each([
  ["policy version", { policy: { version: "v2" } }],
  ["quorum, under the same version", { policy: { quorum: 2 } }],
  ["risk", { risk: "critical" }]
])("does not run under an approval from before a change of %s", async (_, change) => {
  const before = await shop(refundTool(required))
  const old = await before.run(Effect.tap(hold(agent(), "refund", input), approve))
  const { run } = await start({ tools: [refundTool({ ...required, ...change })] }, before.database)
  const fresh = await run(hold(agent(), "refund", input, { approvalId: old }))
  expect([await run(refunded), await run(pending)]).toEqual([[], [fresh]])
  expect(await run(approvals((service) => service.get(old)))).toMatchObject({ status: "superseded" })
})

it("shows the approver and gives the handler the same parsed input", async () => {
  const received = []
  const tool = defineTool({
    name: "count",
    description: "",
    input: Schema.Struct({ id: Schema.String, n: Schema.NumberFromString }),
    action: { name: "count", targetType: "thing", commandTargetField: "id", ...required },
    handler: ({ n }) => Effect.sync(() => received.push(n))
  })
  const { run } = await shop(tool)
  const approvalId = await run(hold(agent(), tool, { id: "1", n: "3.0" }))
  expect((await run(approvals((service) => service.review(user(), { approvalId })))).command.contents).toEqual({
    id: "1",
    n: "3"
  })
  await run(approve(approvalId))
  await run(Effect.repeatN(call(agent(), tool, { id: "1", n: "3" }, { idempotencyKey: "k" }), 1))
  expect(received).toEqual([3])
})

it("keeps a denial, with its reason, until an approver reopens it", async () => {
  const { run, fail } = await shop(refundTool(required))
  const approvalId = await run(hold(agent(), "refund", input))
  await run(deny(approvalId, "Wrong invoice"))
  for (const control of [{}, { idempotencyKey: "fresh" }, { approvalId }]) {
    expect(await fail(call(agent(), "refund", input, control))).toMatchObject({
      code: "APPROVAL_DENIED",
      comment: "Wrong invoice"
    })
  }
  expect(await fail(approvals((service) => service.cancel(agent(), { approvalId })))).toMatchObject({
    reason: "AlreadyDecided"
  })
  await run(approvals((service) => service.reopen(user(), { approvalId, confirmed: true })))
  expect(await run(hold(agent(), "refund", input))).not.toBe(approvalId)
})

it.each([approve, deny])("lets a decision lapse with the request's lifetime", async (decide) => {
  const { run } = await shop(refundTool({ ...required, policy: { lifetime: "1500 millis" } }))
  const approvalId = await run(Effect.tap(hold(agent(), "refund", input), (id) => decide(id)))
  await run(Effect.sleep(1500))
  expect(await run(hold(agent(), "refund", input))).not.toBe(approvalId)
  expect(await run(refunded)).toEqual([])
})

it("keeps the approval when a database effect fails", async () => {
  let attempts = 0
  const after = Effect.suspend(() => (attempts++ === 0 ? Effect.fail("busy") : Effect.void))
  const { run, fail } = await shop(refundTool({ ...required, effect: "database" }, { after }))
  await run(Effect.tap(hold(agent(), "refund", input), approve))
  await fail(call(agent(), "refund", input))
  await run(call(agent(), "refund", input))
  expect(await run(refunded)).toEqual([10])
})

it("takes no notice of a projection row that says approved", async () => {
  const { run } = await shop(refundTool(required))
  const approvalId = await run(hold(agent(), "refund", input))
  await run(query("update countersign.approvals set status = 'approved', decided_by_principal_id = 'u1'"))
  expect(await run(hold(agent(), "refund", input, { approvalId }))).toBe(approvalId)
})
