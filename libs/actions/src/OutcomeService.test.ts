import { agent, approve, call, entries, hold, start, user } from "@countersign/testing"
import { Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { markOverdue, OutcomeService } from "./OutcomeService.js"
import { defineTool } from "./Tool.js"

/** An outside effect that behaves as each of `attempts` in turn. */
const sending = async (attempts, action = {}, more = {}) => {
  const tool = defineTool({
    name: "send",
    description: "",
    input: Schema.Struct({ id: Schema.String }),
    action: { name: "mail.send", targetType: "mail", commandTargetField: "id", deadline: "200 millis", ...action },
    handler: () => attempts.shift(),
    ...more
  })
  return start({ tools: [tool] })
}

const args = [agent(), "send", { id: "m1" }, { idempotencyKey: "k" }] as const
const send = call(...args)
const unresolved = (query) => Effect.flatMap(OutcomeService, (outcomes) => outcomes.unresolved(query))
const resolve = (entryId, outcome, by = user(), more = {}) =>
  Effect.flatMap(OutcomeService, (outcomes) =>
    outcomes.resolve(by, { entryId, outcome, reason: "The provider's log says so.", confirmed: true, ...more })
  )

it("lists and marks a preflight past its deadline once, and never dispatches it again", async () => {
  const attempts = [Effect.never, Effect.succeed("sent")]
  const { run, fail } = await sending(attempts)
  const { code, entryId } = await fail(send)
  expect(code).toBe("OUTCOME_UNKNOWN")
  await run(Effect.replicateEffect(markOverdue, 3, { concurrency: 3 }))
  expect(await run(entries({ status: "expired" }))).toMatchObject([{ causationActionId: entryId }])
  expect((await run(unresolved())).data).toMatchObject([{ id: entryId }])
  expect((await run(unresolved({ organizationId: "acme" }))).data).toEqual([])
  expect(await fail(send)).toMatchObject({ code: "OUTCOME_UNKNOWN", entryId })
  expect(attempts).toHaveLength(1)
})

it("runs again only after a resolution of did_not_happen, and then needs a new approval", async () => {
  const { run, fail } = await sending([Effect.never, Effect.succeed("sent")], { approval: "required" })
  const first = await run(Effect.tap(hold(...args), approve))
  const { entryId } = await fail(send)
  expect(await run(resolve(entryId, "did_not_happen"))).toMatchObject({
    principalId: "u1",
    causationActionId: entryId,
    event: { outcome: "did_not_happen", reason: "The provider's log says so." }
  })
  expect((await run(unresolved())).data).toEqual([])
  expect(await run(Effect.tap(hold(...args), approve))).not.toBe(first)
  expect(await run(send)).toMatchObject({ value: "sent", replayed: false })
  expect(await run(send)).toMatchObject({ value: "sent", replayed: true })
})

it("does not run again after a resolution of happened, which is final", async () => {
  const attempts = [Effect.never, Effect.succeed("sent")]
  const { run, fail } = await sending(attempts)
  const { entryId } = await fail(send)
  const resolution = await run(resolve(entryId, "happened"))
  expect(await run(resolve(entryId, "happened"))).toEqual(resolution)
  expect(await fail(resolve(entryId, "did_not_happen"))).toMatchObject({ reason: "AlreadyResolved" })
  expect((await fail(send)).message).toContain("will not run again")
  expect(attempts).toHaveLength(1)
})

it("takes a resolution only from a person of that organization, confirmed and with a reason", async () => {
  const { fail } = await sending([Effect.never])
  const { entryId } = await fail(send)
  const refusal = (by, more) => fail(resolve(entryId, "did_not_happen", by, more))
  expect(await refusal(agent())).toMatchObject({ reason: "NotAUser" })
  expect(await refusal(user("u1", { organizationId: "acme" }))).toMatchObject({ code: "NOT_FOUND" })
  expect(await refusal(user(), { confirmed: false })).toMatchObject({ code: "CONFIRMATION_REQUIRED" })
  expect(await refusal(user(), { reason: " " })).toMatchObject({ field: "reason" })
})

it("refuses to resolve a command that is still running", async () => {
  const resolveItself = Effect.flatMap(entries({ status: "requested" }), ([{ id }]) =>
    Effect.flip(resolve(id, "did_not_happen"))
  )
  const { run } = await sending([resolveItself], { deadline: "1 minute" })
  expect((await run(send)).value).toMatchObject({ code: "IN_PROGRESS" })
})

it("retries a failure only where the tool says that it left no effect", async () => {
  const attempts = [Effect.fail("refused"), Effect.fail("timed out"), Effect.succeed("sent")]
  const { fail } = await sending(attempts, { deadline: "1 minute" }, { leftNoEffect: (error) => error === "refused" })
  expect(await fail(send)).toMatchObject({ detail: "refused", replayed: false })
  expect(await fail(send)).toMatchObject({ detail: "timed out", replayed: false })
  expect(await fail(send)).toMatchObject({ detail: "timed out", replayed: true })
  expect(attempts).toHaveLength(1)
})
