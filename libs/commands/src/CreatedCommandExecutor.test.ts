import { agent, call, entries, query, start } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { executeAdmittedCreatedTargetCommand } from "./CreatedCommandExecutor.js"
import { office } from "./office.fixture.js"
import { people, personTool, tamper } from "./people.fixture.js"

const create = (context = agent(), name = "Ada") => call(context, "create_person", { name }, { idempotencyKey: "k" })

it("claims, creates and records once, and then only replays", async () => {
  const metadata = {
    canonicalTargetType: "person",
    resultReferenceType: "person-ref",
    evaluatedRisk: "medium",
    idempotencyKey: "k"
  }
  const { run } = await office({ metadata })
  const first = await run(create())
  expect(first).toMatchObject({ value: { id: "1", from: "create" }, replayed: false })
  expect(await run(create())).toEqual({
    value: { id: "1", from: "person-ref" },
    replayed: true,
    entryId: first.entryId
  })
  expect(await run(people)).toEqual(["Ada"])

  const [claim, result, ...rest] = await run(entries({ actionName: "person.create" }))
  expect(claim).toMatchObject({
    status: "requested",
    targetType: "person-create-command",
    routeOrToolName: "create_person"
  })
  expect(result).toMatchObject({
    id: first.entryId,
    targetType: "person",
    targetId: "1",
    causationActionId: claim.id,
    mutationDetail: { commandResultRef: "person-ref:1" }
  })
  expect(rest).toEqual([])
})

it("refuses the key for another command, principal, workflow run or capability", async () => {
  const { run, fail, database } = await office()
  const workflow = { callerType: "workflow", workflowPrincipalId: "w", workflowRunId: "r1" }
  await run(create(workflow))
  const redeployed = await start({ tools: [personTool({ action: { capability: { id: "other" } } })] }, database)
  for (const error of [
    await fail(create(workflow, "Bo")),
    await fail(create(agent("w"))),
    await fail(create({ ...workflow, workflowRunId: "r2" })),
    await redeployed.fail(create(workflow))
  ]) {
    expect(error).toMatchObject({ code: "IDEMPOTENCY_CONFLICT" })
  }
  expect(await run(create({ ...workflow, organizationId: "acme" }))).toMatchObject({
    value: { id: "2" },
    replayed: false
  })
})

it.each([
  [{ action: { approval: "required" } }, "WrongExecutor"],
  [{ action: { approval: "conditional" } }, "WrongExecutor"],
  [{ action: { createdTarget: undefined, commandTargetField: "name", enforcement: "handler" } }, "WrongExecutor"],
  [{ metadata: { commandTargetType: "x" } }, "MetadataMismatch"],
  [{ metadata: { canonicalTargetType: "x" } }, "MetadataMismatch"],
  [{ metadata: { resultReferenceType: "x" } }, "MetadataMismatch"],
  [{ metadata: { evaluatedRisk: "low" } }, "MetadataMismatch"],
  [{ metadata: { idempotencyKey: "x" } }, "MetadataMismatch"],
  [{ metadata: { admitted: {} } }, "NotAdmitted"]
])("fails closed for %j", async (options, reason) => {
  const { run, fail } = await office(options)
  expect(await fail(create())).toMatchObject({ code: "ACTION_POLICY_REQUIRED", reason })
  expect(await run(people)).toEqual([])
})

it("refuses a gate-enforced tool's admission", async () => {
  const { fail } = await office({ action: { createdTarget: undefined, commandTargetField: "name" } })
  expect(await fail(create())).toMatchObject({ code: "TOOL_FAILED", error: { reason: "WrongExecutor" } })
})

it("refuses an admission that was kept past its call", async () => {
  let again
  const execute = (...args) => (again = executeAdmittedCreatedTargetCommand(...args))
  const { run, fail } = await office({ execute })
  await run(create())
  expect(await fail(again)).toMatchObject({ reason: "NotAdmitted" })
})

it("leaves neither claim nor row when create fails", async () => {
  const { run, fail } = await office({ after: Effect.fail(new Error("duplicate email")) })
  expect(await fail(create())).toMatchObject({ code: "TOOL_FAILED", detail: "duplicate email" })
  expect(await run(people)).toEqual([])
  expect(await run(entries({ actionName: "person.create" }))).toMatchObject([{ status: "failed", stream: null }])
})

it("never reruns a committed claim that has no result", async () => {
  const commitEarly = Effect.zipRight(query("commit"), Effect.fail("crash"))
  const { run, fail } = await office({ after: commitEarly })
  await fail(create())
  expect(await fail(create())).toMatchObject({ _tag: "CreatedCommandReplayIncomplete" })
  expect(await run(people)).toEqual(["Ada"])
})

it.each([
  `mutation_detail = '{"commandResultRef":"person-ref:2"}'`,
  `mutation_detail = '{"commandResultRef":"invoice-ref:1"}'`,
  "mutation_detail = null",
  "target_type = 'invoice'",
  "principal_id = 'other'",
  "approval_id = 'other'",
  "authorization_source = 'other'",
  "causation_action_id = null",
  "event = '{}'"
])("never replays or reruns a result with %s", async (damage) => {
  const { run, fail } = await office()
  const { entryId } = await run(create())
  await run(tamper(`update countersign.entries set ${damage} where id = '${entryId}'`))
  expect(await fail(create())).toMatchObject({ _tag: "CreatedCommandReplayCorrupt" })
  expect(await run(people)).toEqual(["Ada"])
})
