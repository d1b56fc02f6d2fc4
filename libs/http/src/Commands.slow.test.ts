import { mkdtempSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { BackgroundWorker, DelegationService, Projections } from "countersign"
import { user } from "@countersign/testing"
import { Effect, Stream } from "effect"
import pg from "pg"
import { expect, it, onTestFinished, vi } from "vitest"
import { large, refund, serveCommands, small } from "./commands.fixture.js"

const said = ({ status, body }) => [status, body.state ?? body.reason ?? body.code ?? body.outcome]
const until = (deadline: string) => setTimeout(Date.parse(deadline) - Date.now() + 5)
const quick = { name: "job.quick", deadline: "50ms" }

it("claims a command, takes its outcome as the caller's own report, and replays it", async () => {
  const { bot, entries } = await serveCommands()
  const claimed = await bot.claim({ correlationId: "run-1", workflowRunId: "w1", workflowStepId: "s1" })
  const { commandId } = claimed.body
  const [claim] = await entries({ targetId: "p1" })
  expect(claim).toMatchObject({ status: "requested", principalId: "bot", authorizationSource: "countersign.remote" })
  expect(claimed.body).toEqual({ state: "claimed", commandId, deadline: expect.any(String) })
  expect(Date.parse(claimed.body.deadline) - Date.parse(claim.occurredAt)).toBe(60_000)

  const reported = await bot.report(claimed, "succeeded", { value: { id: "re_1" } })
  expect((await entries({ targetId: "p1" }))[1]).toMatchObject({
    id: reported.body.entryId,
    status: "succeeded",
    authorizationSource: "countersign.caller_report",
    causationActionId: claim.id,
    correlationId: "run-1",
    workflowRunId: "w1",
    workflowStepId: "s1"
  })
  const again = await bot.claim({ workflowRunId: "w1", workflowStepId: "s1" })
  expect(again.body).toEqual({ state: "replayed", commandId, value: { id: "re_1" } })
  expect(said(await bot.claim({ input: { ...small, cents: 11 } }))).toEqual([422, "IDEMPOTENCY_CONFLICT"])
})

it.each(["k", null])("gives one attempt its claim again, under the key %s", async (key) => {
  const { bot, entries } = await serveCommands()
  const answers = await Promise.all([1, 2, 3, 4].map(() => bot.claim({ attempt: "a" }, key)))
  expect(answers.map(({ body }) => body)).toEqual(Array(4).fill({ ...answers[0].body, state: "claimed" }))
  expect(await entries({ targetId: "p1" })).toHaveLength(1)
})

it("gives one of many attempts the claim, and none to another principal or a call without one", async () => {
  const { bot, caller } = await serveCommands()
  const answers = await Promise.all([..."abcdefgh"].map((attempt) => bot.claim({ attempt })))
  expect(answers.map(said).sort()).toEqual([[200, "claimed"], ...Array(7).fill([409, "IN_PROGRESS"])])
  const attempt = "abcdefgh"[answers.findIndex(({ status }) => status === 200)]
  expect(said(await (await caller("agent:other")).claim({ attempt }))).toEqual([422, "IDEMPOTENCY_CONFLICT"])
  const bare = () => bot.claim({ attempt: undefined }, "bare")
  expect([said(await bare()), said(await bare())]).toEqual([
    [200, "claimed"],
    [409, "IN_PROGRESS"]
  ])
})

it("sends two statements for a claim and two for its success: one reads the token, and one appends", async () => {
  const { bot } = await serveCommands()
  await bot.claim({}, "publishes the action")
  const query = vi.spyOn(pg.Client.prototype, "query")
  onTestFinished(() => query.mockRestore())
  const claimed = await bot.claim()
  expect(query).toHaveBeenCalledTimes(2)
  expect(said(await bot.report(claimed, "succeeded", { value: 1 }))).toEqual([200, "succeeded"])
  expect(query).toHaveBeenCalledTimes(4)
})

it("takes the same report again, and no other", async () => {
  const { bot, entries } = await serveCommands()
  const claimed = await bot.claim()
  const same = await Promise.all([1, 2, 3].map(() => bot.report(claimed, "succeeded", { value: { a: 1, b: 2 } })))
  same.push(await bot.report(claimed, "succeeded", { value: { b: 2, a: 1 } }))
  expect(same.map(({ body }) => body)).toEqual(Array(4).fill({ ...same[0].body, outcome: "succeeded" }))
  for (const [outcome, rest] of [["succeeded", { value: 2 }], ["succeeded"], ["failed"], ["no_effect"], ["unknown"]])
    expect(said(await bot.report(claimed, outcome, rest))).toEqual([422, "IDEMPOTENCY_CONFLICT"])
  expect(await entries({ actionName: "payment.refund", status: "succeeded" })).toHaveLength(1)
  expect(await entries({ actionName: "countersign.command.report", status: "denied" })).toHaveLength(5)
})

it("replays a failure, and never runs again what is unknown", async () => {
  const { bot, maria } = await serveCommands()
  await bot.report(await bot.claim(), "failed", { error: "Card closed" })
  expect((await bot.claim()).body).toMatchObject({ code: "TOOL_FAILED", toolError: "Card closed", replayed: true })
  const doubtful = await bot.claim({ attempt: "a" }, "k2")
  await bot.report(doubtful, "unknown", { error: { timeout: true } })
  expect(said(await bot.claim({ attempt: "a" }, "k2"))).toEqual([409, "OUTCOME_UNKNOWN"])
  expect(said(await bot.report(doubtful, "no_effect"))).toEqual([422, "IDEMPOTENCY_CONFLICT"])
  expect((await maria("GET /v1/unresolved-actions")).body.data).toMatchObject([{ idempotencyKey: "k2" }])
})

it("lets a command that left no effect be claimed again, out of reach of its first try", async () => {
  const { bot } = await serveCommands()
  const first = await bot.claim({ attempt: "a" })
  await bot.report(first, "no_effect")
  expect(said(await bot.claim({ attempt: "a" }))).toEqual([422, "IDEMPOTENCY_CONFLICT"])
  const second = await bot.claim({ attempt: "b" })
  expect(said(await bot.report(first, "no_effect"))).toEqual([200, "no_effect"])
  expect(said(await bot.claim())).toEqual([409, "IN_PROGRESS"])
  expect((await bot.claim({ attempt: "b" })).body).toEqual(second.body)
  await bot.report(second, "succeeded", { value: 2 })
  expect((await bot.claim()).body).toEqual({ state: "replayed", commandId: second.body.commandId, value: 2 })
  expect((await bot(`GET /v1/commands/${first.body.commandId}`)).body.state).toBe("no_effect")
})

it.each([false, true])("lets only a success settle a claim past its deadline (swept: %s)", async (swept) => {
  const { bot, run } = await serveCommands({ actions: [quick] })
  const claim = () => bot.claim({ action: quick.name, attempt: "a" })
  const claimed = await claim()
  await until(claimed.body.deadline)
  if (swept) await run(Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce))
  for (const late of [claim, () => bot.extend(claimed), () => bot.report(claimed, "no_effect"), claim])
    expect(said(await late())).toEqual([409, "OUTCOME_UNKNOWN"])
  expect((await bot("GET /v1/commands?idempotencyKey=k")).body.state).toBe("unknown")
  expect(said(await bot.report(claimed, "succeeded"))).toEqual([200, "succeeded"])
  expect(said(await claim())).toEqual([200, "replayed"])
})

it("extends a deadline up to its declared bound", async () => {
  const { bot, maria, run } = await serveCommands({
    actions: [{ name: "job.long", deadline: "1s", maxDeadline: "1h" }]
  })
  const claim = (attempt: string) => bot.claim({ action: "job.long", attempt })
  const claimed = await claim("a")
  const { body } = await bot.extend(claimed, { seconds: 600 })
  expect(Date.parse(body.maxDeadline) - Date.parse(claimed.body.deadline)).toBe(3_599_000)
  expect((await bot.extend(claimed, { seconds: 1 })).body).toEqual(body)
  expect((await bot.extend(claimed, { seconds: 3601 })).body).toMatchObject({ status: 400, field: "seconds" })
  await until(claimed.body.deadline)
  await run(Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce))
  expect((await maria("GET /v1/unresolved-actions")).body.data).toEqual([])
  expect((await claim("a")).body).toEqual({ ...claimed.body, deadline: body.deadline })
  expect((await claim("b")).body).toMatchObject({ code: "IN_PROGRESS", deadline: body.deadline })
  expect(await run(Effect.flatMap(Projections, ({ check }) => Stream.runCount(check)))).toBe(0)
  expect(said(await bot.report(claimed, "failed"))).toEqual([200, "failed"])
  expect(said(await bot.extend(claimed))).toEqual([422, "IDEMPOTENCY_CONFLICT"])

  const unbound = await bot.claim({}, "k2")
  expect((await bot.extend(unbound)).body.deadline).toBe(unbound.body.deadline)
})

it("holds what no rule allows, and runs the approved command once", async () => {
  const { bot, decide, maria } = await serveCommands()
  const claim = (key: string, more = {}) => bot.claim({ input: large, ...more }, key)
  const held = await claim("k")
  expect(held.body).toMatchObject({ status: 409, code: "APPROVAL_REQUIRED", opened: true })
  const { approvalId } = held.body
  expect((await maria(`POST /v1/approvals/${approvalId}/review`, {})).body).toMatchObject({
    command: { contents: large },
    summary: { contents: "Refund of p1" }
  })
  const waiting = claim("k", { waitSeconds: 30 })
  await decide("approve", approvalId)
  expect(said(await waiting)).toEqual([200, "claimed"])
  expect(said(await claim("k2", { approvalId }))).toEqual([403, "ApprovalUsed"])
  await decide("deny", (await claim("k2")).body.approvalId, "Once is enough.")
  expect((await claim("k2")).body).toMatchObject({ code: "APPROVAL_DENIED", comment: "Once is enough." })
})

it("answers a dry run without a trace, and lets a caller ask without ever claiming", async () => {
  const { bot, decide, entries } = await serveCommands()
  const before = await entries()
  expect((await bot.claim({ dryRun: true })).body).toMatchObject({ state: "dry_run", would: "run", rules: ["small"] })
  expect((await bot.claim({ dryRun: true, input: large })).body).toMatchObject({ would: "hold", approvalId: null })
  expect((await bot.claim({ dryRun: true, input: { ...small, cents: 1e6 } })).body).toMatchObject({
    would: "refuse",
    error: { status: 403, rules: ["huge"] }
  })
  expect(await entries()).toEqual(before)

  const ask = async () => (await bot.claim({ ask: true, input: large })).body
  const { approvalId } = await ask()
  expect(await ask()).toMatchObject({ would: "hold", approvalId })
  await decide("approve", approvalId)
  expect([await ask(), await ask()]).toMatchObject(Array(2).fill({ would: "run", approvalId }))
  await bot.report(await bot.claim({ input: large }), "succeeded")
  expect(await ask()).toMatchObject({ would: "replay" })
})

it("gives a limit's share back for no effect, and keeps it for a doubt", async () => {
  const once = { name: "once", action: "job.*", limit: { within: "1h", max: 1 }, then: "deny" }
  const { bot } = await serveCommands({ more: [once] })
  const claim = (key: string) => bot.claim({ action: "job.run" }, key)
  await bot.report(await claim("a"), "no_effect")
  const racing = await Promise.all([..."bcde"].map(claim))
  expect(racing.map(({ status }) => status).sort()).toEqual([200, 403, 403, 403])
  await bot.report(
    racing.find(({ status }) => status === 200),
    "unknown"
  )
  expect(said(await claim("f"))).toEqual([403, "DeniedByRule"])
})

it("claims only what is declared, has no handler here, and is within the caller's scopes", async () => {
  const actions = [{ name: "crm.*", scopes: ["crm"] }, { name: "crm.merge", summary: "Merge" }, { name: "*.send" }]
  const { bot, caller, entries } = await serveCommands({
    actions: [...actions, { name: "action-ledger.*" }, { name: "countersign.*" }]
  })
  const claim = async (action: string, who = bot) => said(await who.claim({ action }, null))
  expect((await bot.claim({ action: "payment.refnd" })).body.detail).toContain("payment.refnd is not declared")
  expect(await claim("mail.send")).toEqual([403, "WrongExecutor"])
  expect(await claim("action-ledger.approval.approve")).toEqual([403, "WrongExecutor"])
  expect(await claim("countersign.command.resolved")).toEqual([403, "NotSelected"])
  expect(await claim("job.a b")).toEqual([403, "NotSelected"])
  expect(await claim("crm.merge")).toEqual([403, "MissingScope"])
  expect(await claim("crm.merge", await caller("agent:crm", { scopes: ["crm"] }))).toEqual([409, "APPROVAL_REQUIRED"])
  expect(await entries({ status: "denied" })).toHaveLength(6)
})

it("names the field of an input that is invalid", async () => {
  const { bot } = await serveCommands()
  const detail = async (input) => (await bot.claim({ input })).body.detail
  expect(await detail({ paymentId: "p1" })).toBe("input.cents is missing.")
  expect(await detail({ ...small, cents: "10" })).toBe("input.cents must be integer.")
  expect(await detail({ ...small, to: "x" })).toBe("input.to is not allowed.")
  expect((await bot.claim({ idempotencyKey: "other" })).body.field).toBe("idempotencyKey")
})

it("takes a report from the claim's principal alone, even once its delegation has ended", async () => {
  const { caller, run, entries } = await serveCommands()
  const delegations = await run(DelegationService)
  const grant = { to: { type: "agent", id: "bot" }, scopes: ["mail"], lifetime: "1 hour" }
  const { id: delegationId } = await run(delegations.grant(user("ada", { scopes: ["mail"] }), grant))
  const bot = await caller("agent:bot", { delegationId })
  const claimed = await bot.claim()
  const [other, foreign] = [await caller("agent:other"), await caller("agent:bot", {}, "elsewhere")]
  expect(said(await other.report(claimed, "no_effect"))).toEqual([403, "PrincipalMismatch"])
  expect(said(await other.extend(claimed))).toEqual([403, "PrincipalMismatch"])
  expect(said(await foreign.report(claimed, "no_effect"))).toEqual([404, "NOT_FOUND"])
  expect(await entries({ principalId: "other", status: "denied" })).toHaveLength(2)
  await run(delegations.revoke(user("ada"), { delegationId }))
  expect(said(await bot.report(claimed, "succeeded"))).toEqual([200, "succeeded"])
})

it("lets no caller report for a handler, nor read a handler's result", async () => {
  const { caller } = await serveCommands()
  const bot = await caller("agent:mailer", { scopes: ["mail"] })
  const links = { correlationId: "c1", workflowRunId: "w1", workflowStepId: "s1" }
  const sent = await bot("POST /v1/tools/send/calls", { input: { id: "m1" }, ...links }, { "idempotency-key": "k" })
  const command = await bot("GET /v1/commands?idempotencyKey=k")
  expect(command.body).toMatchObject({ state: "succeeded", correlationId: "c1", outcomeEntryId: sent.body.entryId })
  expect(command.body).not.toHaveProperty("value")
  expect(said(await bot.report(command, "failed"))).toEqual([403, "WrongExecutor"])
})

it("shows a command to its principal and to readers, and its value only to the first", async () => {
  const { bot, caller, maria } = await serveCommands()
  const claimed = await bot.claim()
  const line = `GET /v1/commands/${claimed.body.commandId}`
  expect((await bot(line)).body).toMatchObject({ ...claimed.body, action: "payment.refund", idempotencyKey: "k" })
  await bot.report(claimed, "succeeded", { value: 7 })
  const { value, ...rest } = (await bot("GET /v1/commands?idempotencyKey=k")).body
  expect([value, (await maria(line)).body]).toEqual([7, rest])
  expect(said(await (await caller("agent:other"))(line))).toEqual([403, "MissingScope"])
  expect(said(await bot("GET /v1/commands?idempotencyKey=unused"))).toEqual([404, "NOT_FOUND"])
})

it("records a success whose value cannot be kept, and says why a replay lacks it", async () => {
  const { bot } = await serveCommands({ actions: [{ name: "job.login", secretFields: ["password"] }] })
  const mebibytes = (count: number) => JSON.stringify("x".repeat(count * 1024 * 1024))
  const cases = [
    ["job.run", mebibytes(8.2), "too_large"],
    ["job.login", '"hunter2"', "secret"]
  ]
  for (const [action, value, omitted] of cases) {
    const { commandId } = (await bot.claim({ action }, omitted)).body
    const reported = await bot(`POST /v1/commands/${commandId}/outcome`, `{"outcome":"succeeded","value":${value}}`)
    expect(reported.body).toMatchObject({ outcome: "succeeded", omitted })
    expect(said(await bot.claim({ action }, omitted))).toEqual([404, "ResultNotKept"])
  }
  const refused = await bot.report(await bot.claim(), "succeeded", { value: Array(200_000).fill(0) })
  expect(refused.body.detail).toMatch(/limit of 100,000 JSON values.*report it again without value/)
})

it("ends the requests of a declared action that the rules change, or that a named deployment drops", async () => {
  const file = join(mkdtempSync(join(tmpdir(), "rules-")), "rules.json")
  const save = (actions) => writeFileSync(file, JSON.stringify({ actions }))
  save([refund, { name: "job.*" }])
  const { bot } = await serveCommands({ deployment: "shop", rules: file })
  const held = []
  for (const action of ["payment.refund", "job.a", "job.b"]) held.push((await bot.claim({ action }, null)).body)
  save([{ ...refund, risk: "high" }, { name: "job.b" }])
  const statuses = () =>
    Promise.all(held.map(async (it) => (await bot(`GET /v1/approvals/${it.approvalId}`)).body.status))
  await expect.poll(statuses, { timeout: 20_000 }).toEqual(["superseded", "superseded", "pending"])
})
