import { Effect, Either, Schema } from "effect"
import { expect, it } from "vitest"
import { selectGraph } from "./Graph.js"
import { defineTool } from "./Tool.js"

const tool = (action = {}, more = {}) =>
  defineTool({
    name: "refund",
    description: "",
    input: Schema.Struct({ id: Schema.String }),
    action: { name: "invoice.refund", targetType: "invoice", commandTargetField: "id", ...action },
    handler: () => Effect.void,
    ...more
  })
const problem = (...tools) => Either.getOrThrow(Either.flip(selectGraph("shop", tools))).message
const created = { commandTargetField: undefined, createdTarget: {} }

it("defaults to the safe side: recorded, external, and a day to approve", () => {
  const { action } = Either.getOrThrow(selectGraph("shop", [tool({ approval: "required" })])).get("refund")!
  expect(action).toMatchObject({
    ledger: "required",
    effect: "external",
    enforcement: "gate",
    capabilityId: "invoice.refund",
    policy: { version: "v1", lifetimeMillis: 24 * 3600_000 }
  })
})

it.each([
  [{ commandTargetField: undefined }, "names no target. Add commandTargetField"],
  [{ createdTarget: {} }, "names its target twice"],
  [{ commandTargetField: undefined, collection: true, kind: "delete" }, "only a read may target a collection"],
  [{ kind: "update", sensitive: { disclosedFields: [] } }, "only a read can be sensitive"],
  [{ ledger: "none" }, "only a plain read may go unrecorded"],
  [{ ledger: "none", sensitive: { disclosedFields: [] } }, "only a plain read may go unrecorded"],
  [{ policy: { version: "v2" } }, 'Set approval: "required"'],
  [{ kind: "read", idempotency: "required" }, "a read is never replayed"],
  [{ ...created, kind: "update" }, 'needs kind: "create"'],
  [{ ...created, idempotency: "optional" }, "known only by its idempotency key"],
  [{ ...created, effect: "external" }, "in a database transaction"],
  [{ aproval: "required" }, "action.aproval is not a known field"],
  [{ approval: true }, 'action.approval must be "never" or'],
  [{ deadline: "soon" }, "action.deadline must be a duration"]
])("refuses %j, with the tool's name and the remedy", (action, remedy) => {
  expect(problem(tool(action))).toContain("Tool refund (action invoice.refund): ")
  expect(problem(tool(action))).toContain(remedy)
})

it("refuses an action under the ledger's own prefix", () => {
  expect(problem(tool({ name: "countersign.approval.approved" }))).toContain("reserved")
})

it("refuses a policy that was put beside the action instead of in it", () => {
  expect(problem(tool({}, { approval: "required" }))).toContain("approval is not a known field")
})

it("reports every problem at once", () => {
  expect(problem(tool(), tool(), tool({}, { name: "other" }), {}).split("\n")).toEqual([
    expect.stringContaining("another tool has this name"),
    expect.stringContaining("tool refund performs this action too"),
    "tools[3] is not a tool. Make it with defineTool."
  ])
})
