import { agent, approve, deny, entries, hold, query, refundTool, start, user } from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { BackgroundWorker, PayloadService } from "countersign"
import { Effect, Either } from "effect"
import { expect, it } from "vitest"
import { ApprovalService } from "./ApprovalService.js"

const commandInput = { invoice: "i1", amount: 10 }
const command = { actionName: "invoice.refund", targetId: "i1", commandInput }
const tool = (action = {}) => refundTool({ approval: "required", risk: "high", ...action })

const open = async (action = {}, request = {}, requester = agent()) => {
  const harness = await start({ tools: [tool(action)] })
  const approvals = await harness.run(ApprovalService)
  const { id } = await harness.run(approvals.request(requester, { ...command, ...request }))
  return { ...harness, approvals, id }
}

it("derives a request from the published graph, and shares it with the gate", async () => {
  const { run, approvals, id } = await open({}, { reasonCode: "goodwill" })
  expect(await run(approvals.get(id))).toMatchObject({
    status: "pending",
    risk: "high",
    targetType: "invoice",
    reasonCode: "goodwill"
  })
  expect(await run(hold(agent(), "refund", commandInput))).toBe(id)
})

it.each([
  [{ approval: "never" }, "NotSelected"],
  [{ version: "v2" }, "NotSelected"],
  [{ approval: "conditional" }, "ConditionalPolicy"]
])("opens no request for an action with %j", async (action, reason) => {
  const { fail } = await start({ tools: [tool(action)] })
  expect(await fail(Effect.flatMap(ApprovalService, (approvals) => approvals.request(agent(), command)))).toMatchObject(
    { reason }
  )
})

it("lets only another person decide, and only with confirmation", async () => {
  const { run, fail, approvals, id } = await open({}, { assignee: "cfo" }, user("asker"))
  expect(await fail(approvals.approve(user("cfo"), { approvalId: id }))).toMatchObject({
    code: "CONFIRMATION_REQUIRED"
  })
  expect(await fail(approve(id, user("asker")))).toMatchObject({ reason: "OwnRequest" })
  expect(await fail(approve(id, agent("cfo", { userId: "cfo" })))).toMatchObject({ reason: "NotAUser" })
  expect(await fail(deny(id, "no", user("intern")))).toMatchObject({ reason: "AssignedToAnother" })
  expect(await run(approve(id, user("cfo")))).toMatchObject({ status: "approved", decidedByPrincipalId: "cfo" })
})

it("makes a decision final, and records a repeat of it once", async () => {
  const { run, fail, id } = await open()
  await run(Effect.repeatN(approve(id), 1))
  expect(await fail(deny(id))).toMatchObject({ reason: "AlreadyDecided" })
  expect(await fail(approve(id, user("u2")))).toMatchObject({ reason: "AlreadyDecided" })
  expect(await run(entries({ actionKind: ["approve", "reject"] }))).toMatchObject([
    { principalId: "u1", approvalId: id }
  ])
})

it("lets one of racing decisions win", async () => {
  const { run, approvals, id } = await open()
  const decisions = Array.from({ length: 10 }, (_, n) =>
    Effect.either(n % 2 ? approve(id, user(`u${n}`)) : deny(id, "no", user(`u${n}`)))
  )
  const outcomes = await run(Effect.all(decisions, { concurrency: 10 }))
  const winners = outcomes.filter(Either.isRight).map(({ right }) => right)
  expect(winners).toEqual((await run(approvals.list())).data)
  expect(outcomes.filter(Either.isLeft).map(({ left }) => left.reason)).toEqual(Array(9).fill("AlreadyDecided"))
  expect(await run(entries({ actionKind: ["approve", "reject"] }))).toHaveLength(1)
})

it("rolls a decision, its entry and its row back together", async () => {
  const { run, fail, approvals, id } = await open()
  await fail(Effect.flatMap(SqlClient, (sql) => sql.withTransaction(Effect.zipRight(approve(id), Effect.fail("undo")))))
  expect((await run(approvals.list())).data).toMatchObject([{ status: "pending" }])
  expect(await run(entries({ actionKind: "approve" }))).toEqual([])
})

it("publishes a graph only when it changes, and apart from other deployments", async () => {
  const { run, database, id } = await open()
  await Promise.all([start({ tools: [tool()] }, database), start({ deployment: "other", tools: [] }, database)])
  expect(await run(entries({ targetType: "deployment" }))).toMatchObject([{ summary: "invoice.refund v1 selected" }])
  expect(await run(approve(id))).toMatchObject({ status: "approved" })
})

it("expires by the clock at once, and on the record when the worker runs", async () => {
  const { run, fail, approvals, id } = await open({ policy: { lifetime: "100 millis" } })
  await run(Effect.sleep(150))
  expect(await fail(approve(id))).toMatchObject({ reason: "ApprovalExpired" })
  expect((await run(approvals.list({ status: "pending" }))).data).toEqual([])
  expect((await run(approvals.list({ status: "expired" }))).data).toMatchObject([{ id, status: "expired" }])

  await run(Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce))
  expect(await run(query("select status from countersign.approvals"))).toEqual([{ status: "expired" }])
  await run(approvals.expire(id))
  expect(await run(entries({ status: "expired" }))).toMatchObject([{ approvalId: id, principalType: "system" }])
})

it("does not expire a request early", async () => {
  const { run, approvals, id } = await open()
  expect(await run(approvals.expire(id))).toMatchObject({ status: "pending" })
})

it("lets the requester or a person cancel, even after approval", async () => {
  const { run, fail, approvals, id } = await open()
  await run(approve(id))
  expect(await fail(approvals.cancel(agent("a2"), { approvalId: id }))).toMatchObject({ reason: "NotRequester" })
  expect(await run(approvals.cancel(agent(), { approvalId: id }))).toMatchObject({ status: "cancelled" })
  expect(await run(hold(agent(), "refund", commandInput))).not.toBe(id)
})

it("hides a request from other organizations", async () => {
  const { run, fail, approvals, id } = await open()
  const acme = { organizationId: "acme" }
  for (const attempt of [
    approvals.get(id, acme),
    approvals.review(user("u1", acme), { approvalId: id }),
    approve(id, user("u1", acme)),
    deny(id, "No.", user("u1", acme)),
    approvals.cancel(user("u1", acme), { approvalId: id })
  ]) {
    expect(await fail(attempt)).toMatchObject({ code: "NOT_FOUND" })
  }
  expect((await run(approvals.list(acme))).data).toEqual([])
})

it("says why an approval does not authorize a command", async () => {
  const { run, approvals, id } = await open()
  const check = (context, change = {}) =>
    run(approvals.validateApprovedAction(context, { ...command, approvalId: id, ...change }))
  expect(await check(agent())).toEqual({ valid: false, reason: "ApprovalPending" })
  await run(approve(id))
  expect(await check(agent())).toMatchObject({ valid: true, approval: { id } })
  expect(await check(agent("a2"))).toMatchObject({ reason: "PrincipalMismatch" })
  expect(await check(agent(), { targetId: "i2" })).toMatchObject({ reason: "TargetMismatch" })
  expect(await check(agent(), { commandInput: {} })).toMatchObject({ reason: "FingerprintMismatch" })
  expect(await check(agent(), { approvalId: "made-up" })).toMatchObject({ reason: "ApprovalNotFound" })
  await run(approvals.cancel(user(), { approvalId: id }))
  expect(await check(agent())).toMatchObject({ reason: "ApprovalCancelled" })
})

it("never shows an approver a command that was altered", async () => {
  const { run, fail, approvals, id } = await open()
  await run(query(`update countersign.payloads set contents = '{"amount":1,"invoice":"i1"}'`))
  const { command } = await run(approvals.review(user(), { approvalId: id }))
  expect(command).toEqual({ reference: expect.anything(), status: "altered" })
  expect(await fail(approve(id))).toMatchObject({ reason: "NotReviewable" })
})

it.each([1, 2])("takes no vote for a command that was erased, with a quorum of %i, but a denial", async (quorum) => {
  const { run, fail, approvals, id } = await open({ policy: { quorum } })
  await run(Effect.flatMap(PayloadService, (payloads) => payloads.erase(user(), { subject: "invoice:i1" })))
  expect(await fail(approve(id))).toMatchObject({
    reason: "NotReviewable",
    message: expect.stringContaining("was erased")
  })
  expect(await run(approvals.get(id))).toMatchObject({ status: "pending", votes: [] })
  expect(await run(deny(id, "Erased."))).toMatchObject({ status: "denied" })
})

it("pages through requests", async () => {
  const { run, approvals, id } = await open()
  const more = await run(Effect.forEach([1, 2, 3, 4], (amount) => hold(agent(), "refund", { invoice: "i2", amount })))
  const first = await run(approvals.list({ limit: 3 }))
  const second = await run(approvals.list({ limit: 3, cursor: first.nextCursor }))
  expect([...first.data, ...second.data].map((each) => each.id).sort()).toEqual([id, ...more].sort())
  expect(second.nextCursor).toBeNull()
  expect((await run(approvals.list({ targetId: "i1" }))).data).toMatchObject([{ id }])
})
