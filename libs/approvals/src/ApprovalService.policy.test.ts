import { DelegationService } from "@countersign/access"
import { agent, approve, call, createRefunds, deny, describeOnServer, hold, refunded } from "@countersign/testing"
import { refundTool, start, user } from "@countersign/testing"
import { Effect, Either } from "effect"
import { expect, it } from "vitest"
import { ApprovalService } from "./ApprovalService.js"

const refund = (context = agent()) => [context, "refund", { invoice: "i1", amount: 10 }] as const

const open = async (policy = {}) => {
  const harness = await start({ tools: [refundTool({ approval: "required", policy })] })
  await harness.run(createRefunds)
  return { ...harness, approvals: await harness.run(ApprovalService), id: await harness.run(hold(...refund())) }
}

it("runs once a quorum of eligible people has voted, and keeps each comment", async () => {
  const { run, fail, approvals, id } = await open({ quorum: 2, approvers: ["cfo"], approverScope: "finance" })
  const vote = (by, comment) => approvals.approve(by, { approvalId: id, comment, confirmed: true })
  await run(Effect.all([vote(user("cfo"), "Checked."), vote(user("cfo"), "Twice.")]))
  expect(await fail(vote(user("intern"), "Sure."))).toMatchObject({ reason: "NotEligible" })
  expect(await run(hold(...refund()))).toBe(id)

  const approved = await run(vote(user("clerk", { scopes: ["finance"] }), "Agreed."))
  expect(approved.votes).toMatchObject([
    { by: "cfo", comment: "Checked." },
    { by: "clerk", comment: "Agreed." }
  ])
  expect((await run(approvals.list())).data).toEqual([approved])
  await run(call(...refund()))
  expect(await run(refunded)).toEqual([10])
})

it("ends with one denial, and carries no vote over to the next request", async () => {
  const { run, fail, approvals, id } = await open({ quorum: 2 })
  await run(Effect.zipRight(approve(id), deny(id, "Too much.", user("u2"))))
  expect(await fail(call(...refund()))).toMatchObject({ _tag: "ApprovalDenied", comment: "Too much." })
  await run(approvals.reopen(user("u2"), { approvalId: id, confirmed: true }))
  expect(await run(approve(await run(hold(...refund())), user("u3")))).toMatchObject({ status: "pending" })
})

it("keeps everyone on the chain from deciding under an independent policy", async () => {
  const { run, fail } = await open({ independent: true })
  const delegations = await run(DelegationService)
  const lend = (from, type, id) => run(delegations.grant(from, { to: { type, id }, scopes: [] }))
  const first = await lend(user("boss"), "user", "deputy")
  const second = await lend(user("deputy", { delegationId: first.id }), "agent", "a2")
  const id = await run(hold(...refund(agent("a2", { delegationId: second.id }))))
  for (const name of ["boss", "deputy"]) {
    expect(await fail(approve(id, user(name)))).toMatchObject({ reason: "NotIndependent" })
  }
  expect(await run(approve(id))).toMatchObject({ status: "approved" })
})

it("does not let an approval given outside a delegation serve under one", async () => {
  const { run, id } = await open({ independent: true })
  await run(approve(id, user("boss")))
  const delegations = await run(DelegationService)
  const lent = await run(delegations.grant(user("boss"), { to: { type: "agent", id: "a1" }, scopes: [] }))
  expect(await run(hold(...refund(agent("a1", { delegationId: lent.id }))))).not.toBe(id)
})

it("waits past a first vote for the decision of another process, or until the timeout", async () => {
  const { run, fail, database, approvals, id } = await open({ quorum: 2 })
  const operator = await start({}, database)
  const waiting = run(approvals.wait(id, { timeout: "20 seconds" }))
  await operator.run(approve(id))
  expect(await run(approvals.wait(id, { timeout: "250 millis" }))).toMatchObject({ status: "pending", votes: [{}] })
  await operator.run(approve(id, user("u2")))
  expect(await waiting).toMatchObject({ id, status: "approved" })

  expect(await fail(approvals.wait(id, { timeout: "8 days" }))).toMatchObject({ field: "timeout" })
  expect(await fail(approvals.wait(id, { timeout: 100, organizationId: "acme" }))).toMatchObject({ code: "NOT_FOUND" })
})

it("stops waiting when the request expires, and runs nothing", async () => {
  const { run, approvals, id } = await open({ lifetime: "100 millis" })
  expect(await run(approvals.wait(id, { timeout: "20 seconds" }))).toMatchObject({ status: "expired" })
  expect(await run(hold(...refund()))).not.toBe(id)
})

describeOnServer("votes that race", () => {
  it("count each person once, and stop at the quorum", async () => {
    const { run, approvals, id } = await open({ quorum: 3 })
    const race = (names) =>
      run(Effect.forEach(names, (name) => Effect.either(approve(id, user(name))), { concurrency: "unbounded" }))
    await race(Array(6).fill("u1"))
    expect(await run(approvals.get(id))).toMatchObject({ status: "pending", votes: [{ by: "u1" }] })
    expect((await race(["u2", "u3", "u4", "u5", "u6"])).filter(Either.isRight)).toHaveLength(2)
    expect(await run(approvals.get(id))).toMatchObject({ status: "approved", votes: [{}, {}, {}] })
  })
})
