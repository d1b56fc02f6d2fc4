import { agent, call, describeOnServer, entries, query, runFixture, serverDatabase, start } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { executeAdmittedCreatedTargetCommand } from "./CreatedCommandExecutor.js"
import { people, personTool, tamper } from "./people.fixture.js"

const create = (context = agent(), name = "Ada") => call(context, "create_person", { name }, { idempotencyKey: "k" })

const office = async (options = {}, database?) => {
  const harness = await start({ tools: [personTool(options)] }, database)
  await harness.run(query("create table people (id serial primary key, name text)"))
  return harness
}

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

it("never dispatches a committed claim that has no result", async () => {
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
])("never replays or dispatches a result with %s", async (damage) => {
  const { run, fail } = await office()
  const { entryId } = await run(create())
  await run(tamper(`update countersign.entries set ${damage} where id = '${entryId}'`))
  expect(await fail(create())).toMatchObject({ _tag: "CreatedCommandReplayCorrupt" })
  expect(await run(people)).toEqual(["Ada"])
})

describeOnServer("created commands that race", () => {
  it.each(["read committed", "serializable"])("make one row from 32 calls in 4 processes at %s", async (level) => {
    const { run, database } = await office()
    await run(query("create table ready (id serial)"))
    await run(
      query(
        `alter database ${new URL(database.databaseUrl).pathname.slice(1)} set default_transaction_isolation = '${level}'`
      )
    )
    const fixture = new URL("./createPeople.fixture.ts", import.meta.url)
    const processes = await Promise.all([1, 2, 3, 4].map(() => runFixture(fixture, database)))
    const results = processes.flatMap(({ stdout }) => JSON.parse(stdout))
    expect(await run(people)).toEqual(["Ada"])
    expect(results.map(({ value }) => value.id)).toEqual(Array(32).fill("1"))
    expect(results.filter(({ replayed }) => !replayed)).toHaveLength(1)
  })

  it("reads no more of the ledger when the principal has made 100,000 before", async () => {
    // One connection, which reports its counts when it is told to.
    const { run } = await office({}, { databaseUrl: await serverDatabase(), maxConnections: 1 })
    await run(query("alter table countersign.entries set (autovacuum_enabled = off)"))
    const pagesSoFar = async () => {
      await run(query("select pg_stat_force_next_flush()"))
      const pages = "heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit"
      return (await run(query(`select sum(${pages})::int from pg_statio_user_tables`)))[0].sum
    }
    const pagesOfCallAndReplay = async (idempotencyKey) => {
      const before = await pagesSoFar()
      for (const replayed of [false, true]) {
        expect(await run(call(agent(), "create_person", { name: "Ada" }, { idempotencyKey }))).toMatchObject({
          replayed
        })
      }
      return (await pagesSoFar()) - before
    }

    const first = await pagesOfCallAndReplay("first")
    await run(
      query(`insert into countersign.entries (id, action_name, principal_type, principal_id, target_type, target_id,
               idempotency_scope, idempotency_key, stream, stream_version)
             select gen_random_uuid(), 'person.create', 'agent', 'a1', 'person', n, 'countersign.command', n, 'command/' || n, 1
             from generate_series(1, 100000) as n`)
    )
    // Each index has grown by a level or two. Reading the principal's entries, or one index, would take many hundreds.
    expect(await pagesOfCallAndReplay("next")).toBeLessThan(2 * first)
  })
})
