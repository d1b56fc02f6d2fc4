import { Deployments, selectedActions } from "@countersign/access"
import { advance, Journal } from "@countersign/ledger"
import { samePolicy, type SelectedAction, systemActor } from "@countersign/model"
import {
  agent,
  approve,
  call,
  createRefunds,
  entries,
  type Harness,
  hold,
  query,
  refundTool,
  start,
  user
} from "@countersign/testing"
import { ApprovalService, defineTool, Projections } from "countersign"
import { Effect, Schema, Stream } from "effect"
import { expect, it } from "vitest"
import { withdrawAction } from "./Publishing.js"

const input = { invoice: "i1", amount: 10 }
const key = { deployment: "default", name: "invoice.refund", version: "v1" }
const refund = (action = {}) => refundTool({ approval: "required", ...action })
const other = defineTool({
  name: "tidy",
  description: "Tidies up.",
  input: Schema.Struct({ id: Schema.String }),
  action: { name: "thing.tidy", targetType: "thing", commandTargetField: "id" },
  handler: () => Effect.void
})

const statusOf = async ({ run }: Harness, id: string) =>
  (await run(Effect.flatMap(ApprovalService, (approvals) => approvals.get(id)))).status

/** An application with one approved request and one pending. */
const withRequests = async (config = {}) => {
  const app = await start({ tools: [refund()], ...config })
  const approved = await app.run(hold(agent(), "refund", input))
  await app.run(approve(approved))
  const pending = await app.run(hold(agent(), "refund", { ...input, amount: 11 }))
  return { ...app, approved, pending, statuses: () => Promise.all([approved, pending].map((id) => statusOf(app, id))) }
}

/** As the first release publishes: it leaves the requests as they are. */
const publishOnly = (change: (action: SelectedAction) => SelectedAction, before = []) =>
  Effect.gen(function* () {
    const [loaded] = yield* (yield* Deployments).load([key])
    if (loaded?.state === undefined) throw new Error("The action is not published.")
    const entry = {
      ...systemActor("default"),
      actionName: "countersign.action.selected",
      targetType: "deployment",
      targetId: "default",
      event: { _tag: "Selected", action: change(loaded.state) }
    } as const
    yield* (yield* Journal).commit(
      advance(selectedActions, loaded, [...before.map((event) => ({ ...entry, event })), entry])
    )
  })

it.each([
  ["another policy", {}, [refund({ policy: { quorum: 2 } })]],
  ["another capability", {}, [refund({ capability: { id: "money.out" } })]],
  ["another version of its capability", {}, [refund({ capability: { id: "invoice.refund", version: "v2" } })]],
  ["another version of itself", {}, [refund({ version: "v2" })]],
  ["no need of approval", {}, [refund({ approval: "never" })]],
  ["no place in its named deployment", { deployment: "billing" }, [other]]
])("ends an action's open requests for good once it has had %s", async (_, name, tools) => {
  const app = await withRequests(name)
  await start({ ...name, tools }, app.database)
  expect(await app.statuses()).toEqual(["superseded", "superseded"])

  const again = await start({ ...name, tools: [refund()] }, app.database)
  expect(await again.fail(approve(app.pending))).toMatchObject({ reason: "ApprovalSuperseded" })
  for (const process of [app, again]) {
    expect(await process.fail(call(agent(), "refund", input, { approvalId: app.approved }))).toMatchObject({
      reason: "ApprovalSuperseded"
    })
  }
  expect(await again.run(hold(agent(), "refund", input))).not.toBe(app.approved)
})

it("keeps the requests through a change that touches neither policy nor capability", async () => {
  const app = await withRequests()
  await start({ tools: [refund({ deadline: "5 minutes" }), other] }, app.database)
  expect(await app.statuses()).toEqual(["approved", "pending"])
})

it("publishes nothing unless it can end the requests too", async () => {
  const app = await withRequests()
  await app.run(query("alter table countersign.approvals add check (status <> 'superseded')"))
  await expect(start({ tools: [refund({ policy: { quorum: 2 } })] }, app.database)).rejects.toThrow()
  expect(await app.run(entries({ targetType: "deployment" }))).toHaveLength(1)
})

it("ends the requests that an earlier release left open, and none that came after the change", async () => {
  const app = await withRequests()
  await app.run(publishOnly((action) => ({ ...action, capabilityVersion: "v2" })))
  await app.run(publishOnly((action) => ({ ...action, capabilityVersion: "v1" })))
  const later = await app.run(hold(agent(), "refund", { ...input, amount: 12 }))
  await start({ tools: [refund()] }, app.database)
  expect([...(await app.statuses()), await statusOf(app, later)]).toEqual(["superseded", "superseded", "pending"])
})

it("keeps the requests whose action an earlier release dropped and took up again", async () => {
  const app = await withRequests()
  await app.run(publishOnly((action) => action, [{ _tag: "Deselected" }]))
  await start({ tools: [refund()] }, app.database)
  expect(await app.statuses()).toEqual(["approved", "pending"])
})

it("compares policies by what they mean", () => {
  const policy = {
    name: "refunds",
    version: "v1",
    lifetimeMillis: 1000,
    quorum: 1,
    approvers: ["ada", "bo"],
    approverScope: null,
    independent: false
  }
  const same = (change: object) => samePolicy(policy, { ...policy, ...change })
  expect([{ approvers: ["bo", "ada"] }, { later: null }, { later: false }, { later: 0 }].map(same)).not.toContain(false)
  expect([{ approvers: null }, { approvers: [] }, { independent: true }, { later: 1 }].map(same)).not.toContain(true)
})

it.each([[[other]], [[]]])("leaves an application alone when a script with no name has other tools", async (tools) => {
  const app = await withRequests()
  await app.run(createRefunds)
  const script = await start({ tools }, app.database)
  expect(await script.run(approve(app.pending))).toMatchObject({ status: "approved" })
  expect(await script.fail(call(agent(), "refund", input))).toMatchObject({ code: "NOT_FOUND" })
  expect(await app.run(call(agent(), "refund", input))).toMatchObject({ replayed: false })
})

it("withdraws an action in an operator's name, until a process that has it starts", async () => {
  const app = await withRequests()
  await app.run(withdrawAction(user("ops"), { ...key, comment: "Retired" }))
  expect(await app.statuses()).toEqual(["superseded", "superseded"])
  expect(await app.run(entries({ actionName: "countersign.action.deselected" }))).toMatchObject([
    { principalId: "ops", targetId: "default", event: { comment: "Retired" } }
  ])
  expect(await app.fail(withdrawAction(user("ops"), key))).toMatchObject({ code: "NOT_FOUND" })
  const meanwhile = await app.run(hold(agent(), "refund", input))
  expect(await app.fail(approve(meanwhile))).toMatchObject({ reason: "NoLongerSelected" })

  await start({ tools: [refund()] }, app.database)
  expect(await app.run(approve(meanwhile))).toMatchObject({ status: "approved" })
  expect(await app.run(Effect.flatMap(Projections, ({ check }) => Stream.runCount(check)))).toBe(0)
})
