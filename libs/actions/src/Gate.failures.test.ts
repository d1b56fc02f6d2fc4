import { ApprovalService } from "@countersign/approvals"
import { Projections } from "@countersign/ledger"
import { agent, approve, call, deny, entries, hold, start, user } from "@countersign/testing"
import { Effect, Schema, Stream } from "effect"
import { describe, expect, it } from "vitest"
import { OutcomeService } from "./OutcomeService.js"
import { defineTool } from "./Tool.js"

/** An effect that behaves as each of `tries` in turn, and whose errors name their own outcome. */
const sender = (tries, action = {}, more = { outcomeOf: (error) => error }) =>
  defineTool({
    name: "send",
    description: "",
    input: Schema.Struct({ id: Schema.String }),
    action: { name: "mail.send", targetType: "mail", commandTargetField: "id", ...action },
    handler: () => tries.shift(),
    ...more
  })
const sending = (...given) => start({ tools: [sender(...given)] })

const args = [agent(), "send", { id: "m1" }, { idempotencyKey: "k" }] as const
const send = call(...args)
const sent = Effect.succeed("sent")
const approved = Effect.tap(hold(...args), approve)
const unresolved = Effect.flatMap(OutcomeService, (outcomes) => Effect.map(outcomes.unresolved(), ({ data }) => data))
const resolveLast = (status, outcome) =>
  Effect.flatMap(Effect.zip(OutcomeService, entries({ actionName: "mail.send", status })), ([outcomes, found]) =>
    outcomes.resolve(user(), { entryId: found.at(-1).id, outcome, reason: "Checked.", confirmed: true })
  )

describe("an error that leaves a doubt", () => {
  it.each([
    ["says so", (error) => error],
    ["throws", () => JSON.parse("{")],
    ["gives another word", () => "succeeded"]
  ])("is unknown at once where outcomeOf %s, and is not run again until it is resolved", async (_, outcomeOf) => {
    const { run, fail } = await sending([Effect.fail("unknown"), sent], {}, { outcomeOf })
    const { code, entryId } = await fail(send)
    expect([code, (await fail(send)).code]).toEqual(["OUTCOME_UNKNOWN", "OUTCOME_UNKNOWN"])
    expect(await run(unresolved)).toMatchObject([{ id: entryId }])
    expect(await run(entries({ targetId: "m1", status: "expired" }))).toMatchObject([
      { payloads: [{ payloadKind: "error" }] }
    ])
    await run(resolveLast("requested", "did_not_happen"))
    expect(await run(send)).toMatchObject({ value: "sent", replayed: false })
  })
})

describe("a failure", () => {
  it.each(["requested", "failed"])("that did take effect is resolved by its %s entry, for good", async (status) => {
    const { run, fail } = await sending([Effect.fail("failed")])
    expect(await fail(send)).toMatchObject({ code: "TOOL_FAILED" })
    const resolution = await run(resolveLast(status, "happened"))
    expect(resolution.status).toBe("succeeded")
    expect(await run(resolveLast(status, "happened"))).toEqual(resolution)
    expect(await fail(resolveLast(status, "did_not_happen"))).toMatchObject({ reason: "AlreadyResolved" })
    expect((await fail(send)).message).toContain("an operator confirmed that it took effect")
    expect([...(await run(Effect.flatMap(Projections, ({ check }) => Stream.runCollect(check))))]).toEqual([])
  })

  it("that did not happen runs again once resolved, and a success cannot be resolved", async () => {
    const { run, fail } = await sending([Effect.fail("failed"), sent])
    await fail(send)
    await run(resolveLast("failed", "did_not_happen"))
    await run(send)
    expect(await fail(resolveLast("succeeded", "did_not_happen"))).toMatchObject({ reason: "AlreadyResolved" })
  })

  it.each([
    ["its handler's", Effect.fail("busy")],
    ["its deadline's", Effect.never]
  ])("of an approved database command is linked to its approval, when it is %s", async (_, fault) => {
    const { run, fail } = await sending(
      [fault],
      { approval: "required", effect: "database", deadline: "300 millis" },
      {}
    )
    const approvalId = await run(approved)
    await fail(send)
    const [request, , failure] = await run(entries({ approvalId }))
    expect(failure).toMatchObject({ status: "failed", actionName: "mail.send", causationActionId: request.id })
  })
})

describe("an approved command that left no effect", () => {
  const busy = Effect.fail("no_effect")
  const retries = (count, more = {}) => ({ approval: "required", policy: { retries: count, ...more } })

  it("is tried again under its approval, which then serves no further command", async () => {
    const { run, fail } = await sending([busy, busy, sent], retries(2))
    const approvalId = await run(approved)
    await fail(send)
    await fail(send)
    const { entryId } = await run(send)
    expect((await run(entries({ approvalId }))).at(-1).id).toBe(entryId)
    expect(await run(hold(agent(), "send", { id: "m1" }))).not.toBe(approvalId)
  })

  it.each([0, 1])("needs a new approval after %i retries, if that is what its policy allows", async (count) => {
    const { run, fail } = await sending([busy, busy, busy], retries(count))
    const approvalId = await run(approved)
    for (let tries = 0; tries <= count; tries++) expect((await fail(send)).code).toBe("TOOL_FAILED")
    expect(await run(hold(...args))).not.toBe(approvalId)
  })

  it.each(["failed", "unknown"])("is not one whose outcome is %s", async (outcome) => {
    const { run, fail } = await sending([Effect.fail(outcome)], retries(2))
    const approvalId = await run(approved)
    await fail(send)
    expect(await run(hold(agent(), "send", { id: "m1" }))).not.toBe(approvalId)
  })

  it("can have its approval cancelled between tries", async () => {
    const { run, fail } = await sending([busy], retries(2))
    const approvalId = await run(approved)
    await fail(send)
    await run(Effect.flatMap(ApprovalService, (approvals) => approvals.cancel(user(), { approvalId })))
    expect(await run(hold(...args))).not.toBe(approvalId)
  })

  it.each([
    ["it is cancelled", (approvalId) => Effect.flatMap(ApprovalService, (it) => it.cancel(user(), { approvalId }))],
    ["an operator finds that an earlier try took effect", () => resolveLast("failed", "happened")]
  ])("does not get its approval back if, during a try, %s", async (_, meanwhile) => {
    const unkeyed = [agent(), "send", { id: "m1" }] as const
    const during = Effect.promise(() => harness.run(meanwhile(approvalId)))
    const harness = await sending([busy, Effect.zipRight(during, busy)], retries(5))
    const approvalId = await harness.run(approved)
    for (let tries = 0; tries < 2; tries++)
      expect(await harness.fail(call(...unkeyed))).toMatchObject({ detail: "no_effect" })
    expect(await harness.run(hold(...unkeyed))).not.toBe(approvalId)
  })

  it("loses its approval again when an operator finds that it did take effect", async () => {
    const { run, fail } = await sending([busy], retries(2))
    const approvalId = await run(approved)
    await fail(send)
    await run(resolveLast("failed", "happened"))
    expect(await run(hold(agent(), "send", { id: "m1" }))).not.toBe(approvalId)
  })

  it("does not get its approval back if the policy changed while it ran, though it changed back", async () => {
    const deploy = (action) => Effect.promise(() => start({ tools: [sender([], action)] }, harness.database))
    const harness = await sending(
      [Effect.all([deploy(retries(2, { quorum: 2 })), deploy(retries(2)), busy])],
      retries(2)
    )
    const approvalId = await harness.run(approved)
    await harness.fail(send)
    expect(await harness.run(hold(...args))).not.toBe(approvalId)
  })

  it("does not get its approval back once a newer request has been denied", async () => {
    const denyNext = Effect.flatMap(hold(agent(), "send", { id: "m1" }), (id) => deny(id))
    const harness = await sending(
      [
        Effect.zipRight(
          Effect.promise(() => harness.run(denyNext)),
          busy
        )
      ],
      retries(2)
    )
    const approvalId = await harness.run(approved)
    await harness.fail(send)
    expect(await harness.fail(send)).toMatchObject({ code: "APPROVAL_DENIED" })
    expect(await harness.fail(call(agent(), "send", { id: "m1" }, { approvalId }))).toMatchObject({
      reason: "ApprovalUsed"
    })
  })
})
