import { ApprovalService } from "@countersign/approvals"
import { agent, approve, call, createRefunds, deny, describeOnServer, entries, hold } from "@countersign/testing"
import { payOut, query, refunded, start, user } from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { defineTool } from "countersign"
import { Effect, Either, Schema } from "effect"
import { expect, it } from "vitest"
import { executeGuardedCommand } from "./GuardedCommandExecutor.js"

const refund = (amount = 10, control = {}) => [agent(), "refund", { invoice: "i1", amount }, control] as const
const setBalance = (balance) => query("update invoices set balance = $1", [balance])
const approval = (id) => Effect.flatMap(ApprovalService, (approvals) => approvals.get(id))
const aboveHundred = (_, amount) => ({ approvalRequired: amount > 100 })

const shop = async (action = {}, { evaluate = undefined, after = Effect.void, state = (row) => row } = {}) => {
  const seen = { locks: 0 }
  const tool = defineTool({
    name: "refund",
    description: "",
    input: Schema.Struct({ invoice: Schema.String, amount: Schema.Int }),
    action: {
      name: "invoice.refund",
      targetType: "invoice",
      commandTargetField: "invoice",
      enforcement: "handler",
      approval: "required",
      risk: "medium",
      ...action
    },
    handler: (input, { admitted }) =>
      Effect.flatMap(SqlClient, (sql) =>
        executeGuardedCommand(
          { admitted },
          {
            lock: sql`select balance from invoices for update`.pipe(
              Effect.map(([row]) => state(row)),
              Effect.tap(() => seen.locks++)
            ),
            evaluate: evaluate && ((found) => evaluate(found, input.amount)),
            execute: ({ balance }, causation) =>
              Effect.all([payOut(input), sql`update invoices set balance = ${balance - input.amount}`, after]).pipe(
                Effect.as({ left: balance - input.amount, ...causation })
              )
          }
        )
      )
  })
  const harness = await start({ tools: [tool] })
  await harness.run(Effect.zipRight(createRefunds, query("create table invoices as select 500 as balance")))
  return { ...harness, seen, approvals: await harness.run(ApprovalService) }
}

it("holds the first call, runs the approved one, and replays without looking at the target", async () => {
  const { run, fail, approvals, seen } = await shop()
  const command = refund(10, { idempotencyKey: "k" })
  const id = await run(hold(...command))
  expect(await run(hold(...command))).toBe(id)
  expect((await run(approvals.review(user(), { approvalId: id }))).targetState.contents).toEqual({ balance: 500 })
  expect(await run(refunded)).toEqual([])

  const { requestedActionId } = await run(approve(id))
  const first = await run(call(...command))
  const [claim, result] = await run(entries({ actionName: "invoice.refund", status: ["requested", "succeeded"] }))
  expect(claim).toMatchObject({ approvalId: id, causationActionId: requestedActionId })
  expect(first).toEqual({
    value: { left: 490, entryId: claim.id, approvalId: id },
    entryId: result.id,
    replayed: false
  })
  expect(await run(approval(id))).toMatchObject({ usedByActionId: claim.id })

  seen.locks = 0
  expect(await run(call(...command))).toEqual({ ...first, replayed: true })
  expect(seen.locks).toBe(0)
  await run(setBalance(500))
  expect(await fail(call(...refund(10, { approvalId: id })))).toMatchObject({ reason: "ApprovalUsed" })
  expect(await run(refunded)).toEqual([10])
})

it.each([false, true])("supersedes an approval for good when its target changes (named: %s)", async (named) => {
  const { run, fail, approvals } = await shop()
  const { id } = await run(Effect.flatMap(hold(...refund()), approve))
  await run(setBalance(20))
  const next = await run(hold(...refund(10, named ? { approvalId: id } : {})))
  expect(await run(approval(id))).toMatchObject({ status: "superseded", usedAt: null })
  expect((await run(approvals.review(user(), { approvalId: next }))).targetState.contents).toEqual({ balance: 20 })

  await run(setBalance(500))
  expect(await fail(call(...refund(10, { approvalId: id })))).toMatchObject({ reason: "ApprovalSuperseded" })
  expect([id, next]).not.toContain(await run(hold(...refund())))
  expect(await run(refunded)).toEqual([])
})

it("waives or holds as the evaluator says", async () => {
  const { run, approvals } = await shop({ approval: "conditional" }, { evaluate: aboveHundred })
  expect(await run(call(...refund(100)))).toMatchObject({ value: { approvalId: null } })
  const id = await run(hold(...refund(101)))
  expect((await run(approvals.list())).data).toMatchObject([{ id }])
  await run(approve(id))
  expect(await run(call(...refund(101)))).toMatchObject({ value: { approvalId: id } })
  expect(await run(refunded)).toEqual([100, 101])
})

it("closes a request that is no longer needed, but lets no change of state get around a denial", async () => {
  const evaluate = ({ balance }) => Effect.succeed({ approvalRequired: balance === 500 })
  const { run, fail } = await shop({ approval: "conditional" }, { evaluate })
  const [open, refused] = await run(Effect.all([hold(...refund(1)), hold(...refund(2))]))
  await run(Effect.zipRight(deny(refused), setBalance(400)))
  await run(call(...refund(1)))
  expect(await run(approval(open))).toMatchObject({ status: "superseded" })
  expect(await fail(call(...refund(2)))).toMatchObject({ _tag: "ApprovalDenied", approvalId: refused })
  expect(await run(refunded)).toEqual([1])
})

it("lets an evaluator raise the risk, but neither lower it nor waive a required approval", async () => {
  let risk = "low"
  const { run } = await shop({}, { evaluate: () => ({ approvalRequired: false, risk }) })
  const first = await run(Effect.flatMap(hold(...refund()), approve))
  expect(first.risk).toBe("medium")
  risk = "critical"
  expect(await run(Effect.flatMap(hold(...refund()), approve))).toMatchObject({ risk, generation: 2 })
  await run(call(...refund()))
  expect(await run(entries({ actionName: "invoice.refund", status: "succeeded" }))).toMatchObject([
    { evaluatedRisk: "critical" }
  ])
})

it("runs nothing on an answer that makes no sense, or an evaluator that fails", async () => {
  let answer
  const { run, fail, approvals } = await shop({ approval: "conditional" }, { evaluate: () => answer() })
  for (const wrong of [
    undefined,
    false,
    {},
    { approvalRequired: 0 },
    { approvalRequired: false, risk: "none" },
    Promise.resolve({ approvalRequired: false })
  ]) {
    answer = () => wrong
    expect(await fail(call(...refund()))).toMatchObject({ code: "ACTION_POLICY_REQUIRED", reason: "ConditionalPolicy" })
  }
  for (answer of [() => Effect.fail(new Error("no rates")), () => JSON.parse("{")]) {
    expect(await fail(call(...refund()))).toMatchObject({ code: "TOOL_FAILED" })
  }
  expect([await run(refunded), (await run(approvals.list())).data]).toEqual([[], []])
})

it.each([
  [{ approval: "conditional" }, {}, { reason: "ConditionalPolicy" }],
  [{ approval: "conditional", enforcement: "gate" }, { evaluate: aboveHundred }, { reason: "ConditionalPolicy" }],
  [{ approval: "never" }, { evaluate: () => ({ approvalRequired: true }) }, { reason: "ConditionalPolicy" }],
  [{ approval: "never", enforcement: "gate" }, {}, { error: { reason: "WrongExecutor" } }],
  [{ createdTarget: {}, commandTargetField: undefined }, {}, { reason: "WrongExecutor" }],
  [{}, { state: () => ({ balance: Number.NaN }) }, { message: expect.stringContaining("The target's state") }]
])("fails closed for %j", async (action, callbacks, error) => {
  const { run, fail } = await shop(action, callbacks)
  expect(await fail(call(...refund(10, { idempotencyKey: "k" })))).toMatchObject(error)
  expect(await run(refunded)).toEqual([])
})

it("gives the approval back when the change rolls back", async () => {
  let outcome = Effect.fail(new Error("books are closed"))
  const { run, fail } = await shop({}, { after: Effect.suspend(() => outcome) })
  const command = refund(10, { idempotencyKey: "k" })
  const { id } = await run(Effect.flatMap(hold(...command), approve))
  expect(await fail(call(...command))).toMatchObject({ code: "TOOL_FAILED", detail: "books are closed" })
  expect(await run(approval(id))).toMatchObject({ status: "approved", usedAt: null })
  outcome = Effect.void
  expect(await run(call(...command))).toMatchObject({ value: { approvalId: id }, replayed: false })
  expect(await run(refunded)).toEqual([10])
})

describeOnServer("guarded commands that race", () => {
  it.each([
    ["one key", () => ({ idempotencyKey: "k" }), 8],
    ["a key each", (n) => ({ idempotencyKey: `k${n}` }), 1],
    ["no key", () => ({}), 1]
  ])("open one request and have one effect, with %s", async (_, control, successes) => {
    // The state never changes here, so only the approval's use stands between the callers and a second refund.
    const { run } = await shop({}, { state: () => ({ balance: 500 }), after: Effect.sleep(20) })
    const race = (attempt) =>
      run(Effect.forEach([0, 1, 2, 3, 4, 5, 6, 7], (n) => attempt(...refund(10, control(n))), { concurrency: 8 }))
    const ids = new Set(await race(hold))
    expect(ids.size).toBe(1)
    await run(Effect.forEach(ids, (id) => approve(id)))
    const outcomes = await race((...command) => Effect.either(call(...command)))
    expect(outcomes.filter(Either.isLeft).map(({ left }) => left.code)).toEqual(
      Array(8 - successes).fill("APPROVAL_REQUIRED")
    )
    expect(await run(refunded)).toEqual([10])
  })

  it("evaluate each against what the one before left", async () => {
    const evaluate = ({ balance }, amount) => ({ approvalRequired: amount > balance })
    const { run } = await shop({ approval: "conditional" }, { evaluate, after: Effect.sleep(20) })
    await run(Effect.replicateEffect(Effect.either(call(...refund(200))), 6, { concurrency: 6 }))
    expect(await run(refunded)).toEqual([200, 200])
  })
})

it("says that the command took effect when its handler fails after the executor", async () => {
  const tool = defineTool({
    name: "notify",
    description: "",
    input: Schema.Struct({ id: Schema.String }),
    action: { name: "thing.notify", targetType: "thing", commandTargetField: "id", enforcement: "handler" },
    handler: (_, { admitted }) =>
      executeGuardedCommand({ admitted }, { lock: Effect.succeed(1), execute: () => Effect.void }).pipe(
        Effect.zipRight(Effect.fail("The mail server is down."))
      )
  })
  const { run, fail } = await start({ tools: [tool] })
  const { message, entryId } = await fail(call(agent(), tool, { id: "1" }))
  expect(message).toContain("took effect")
  const [, succeeded, failed] = await run(entries({ targetId: "1" }))
  expect([succeeded.id, failed.causationActionId]).toEqual([entryId, entryId])
})
