import { ApprovalService } from "@countersign/approvals"
import { agent, approve, call, deny, describeOnServer, entries, hold, query, start } from "@countersign/testing"
import { Effect, Either } from "effect"
import { expect, it } from "vitest"
import { executeApprovedCreatedTargetCommand } from "./CreatedCommandExecutor.js"
import { people, personTool, tamper } from "./people.fixture.js"

const create = (control = {}, name = "Ada") =>
  [agent(), "create_person", { name }, { idempotencyKey: "k", ...control }] as const
const approved = Effect.flatMap(hold(...create()), approve)
const approval = (id) => Effect.flatMap(ApprovalService, (approvals) => approvals.get(id))

const office = async (options = {}) => {
  const tool = personTool({
    action: { approval: "required" },
    execute: executeApprovedCreatedTargetCommand,
    ...options
  })
  const harness = await start({ tools: [tool] })
  await harness.run(query("create table people (id serial primary key, name text)"))
  return harness
}

it("creates once it is approved, and replays only under the approval that it used", async () => {
  const { run, fail } = await office()
  const { id } = await run(approved)
  const other = await run(hold(...create({}, "Bo")))
  expect(await run(people)).toEqual([])

  const { entryId } = await run(call(...create()))
  const [claim, result] = await run(entries({ actionName: "person.create" }))
  expect([claim, result]).toMatchObject([{ approvalId: id }, { id: entryId, approvalId: id, targetId: "1" }])
  expect(await run(approval(id))).toMatchObject({ usedByActionId: claim.id })
  for (const control of [{}, { approvalId: id }]) {
    expect(await run(call(...create(control)))).toMatchObject({ entryId, replayed: true })
  }
  expect(await fail(call(...create({ approvalId: other })))).toMatchObject({ code: "IDEMPOTENCY_CONFLICT" })
  expect(await run(hold(...create({ idempotencyKey: "k2" })))).not.toBe(id)
  expect(await run(people)).toEqual(["Ada"])
})

it("uses the approval in the claim's transaction, so a failed create gives it back", async () => {
  let outcome = Effect.fail(new Error("duplicate email"))
  const { run, fail } = await office({ after: Effect.suspend(() => outcome) })
  const { id } = await run(approved)
  expect(await fail(call(...create()))).toMatchObject({ code: "TOOL_FAILED" })
  expect(await run(approval(id))).toMatchObject({ status: "approved", usedAt: null })
  outcome = Effect.void
  await run(call(...create()))
  expect(await run(people)).toEqual(["Ada"])
})

it("lets no new key get around a denial", async () => {
  const { run, fail } = await office()
  const { id } = await run(Effect.flatMap(hold(...create()), deny))
  expect(await fail(call(...create({ idempotencyKey: "k2" })))).toMatchObject({
    _tag: "ApprovalDenied",
    approvalId: id
  })
})

it("replays no claim that did not use the approval it names", async () => {
  const { run, fail } = await office()
  await run(Effect.zipRight(approved, call(...create())))
  const other = await run(hold(...create({ idempotencyKey: "k2" }, "Bo")))
  for (const id of [`'${other}'`, "'missing'", "null"]) {
    await run(tamper(`update countersign.entries set approval_id = ${id} where action_name = 'person.create'`))
    expect(await fail(call(...create()))).toMatchObject({ _tag: "CreatedCommandReplayCorrupt" })
  }
  expect(await run(people)).toEqual(["Ada"])
})

it.each(["never", "conditional"])("refuses an action whose approval is %s", async (approval) => {
  const { run, fail } = await office({ action: { approval } })
  expect(await fail(call(...create()))).toMatchObject({ reason: "WrongExecutor" })
  expect(await run(people)).toEqual([])
})

describeOnServer("approved created commands that race", () => {
  it("make one row from one approval, whatever their keys", async () => {
    const { run } = await office({ after: Effect.sleep(20) })
    const { id } = await run(approved)
    const calls = ["k", "k2", "k3", "k4"].flatMap((idempotencyKey) =>
      Effect.replicate(Effect.either(call(...create({ idempotencyKey, approvalId: id }))), 2)
    )
    const outcomes = await run(Effect.all(calls, { concurrency: 8 }))
    const results = outcomes.filter(Either.isRight).map(({ right }) => right.replayed)
    expect(results.sort()).toEqual([false, true])
    expect(outcomes.filter(Either.isLeft).map(({ left }) => left.code)).toEqual(Array(6).fill("AUTHORIZATION_DENIED"))
    expect(await run(people)).toEqual(["Ada"])
  })
})
