import { agent, approve, call, createRefunds, query, refunded, refundTool, start } from "@countersign/testing"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { ApprovalService } from "./ApprovalService.js"

const input = { invoice: "i1", amount: 10 }
const tool = { ...refundTool({ approval: "required" }), scopes: ["refund"] }
const caller = agent("a1", { scopes: ["refund"] })
const request = (asked, by = caller) => Effect.flatMap(ApprovalService, (approvals) => approvals.request(by, asked))
const byAction = (commandInput, targetId = "i1") => ({ actionName: "invoice.refund", targetId, commandInput })

describe.each([
  ["tool", (given) => ({ tool: "refund", input: given })],
  ["action", byAction]
])("asking ahead by a call's %s", (_, shape) => {
  it("opens the request that the call will find", async () => {
    const { run } = await start({ tools: [tool] })
    await run(createRefunds)
    const { id } = await run(request({ ...shape(input), assignee: "u1" }))
    await run(approve(id))
    await run(call(caller, tool, input))
    expect(await run(refunded)).toEqual([10])
  })

  it("opens none for a call that the gate would refuse", async () => {
    const { run, fail } = await start({ tools: [tool] })
    expect(await fail(request(shape({ ...input, amount: "ten" })))).toMatchObject({ field: "amount" })
    expect(await fail(request(shape({ ...input, extra: 1 })))).toMatchObject({ field: "extra" })
    expect(await fail(request(shape(input), agent()))).toMatchObject({ reason: "MissingScope" })
    expect(await run(query("select from countersign.approvals"))).toEqual([])
  })
})

it("refuses a target that is not the input's", async () => {
  const { fail } = await start({ tools: [tool] })
  expect(await fail(request(byAction(input, "i2")))).toMatchObject({ code: "INVALID_INPUT", field: "targetId" })
})

it("asks by the published action in a process that lacks the tool", async () => {
  const served = await start({ tools: [tool] })
  const { run, fail } = await start({}, served.database)
  expect(await fail(request({ tool: "refund", input }))).toMatchObject({ code: "NOT_FOUND" })
  const { id } = await run(request(byAction(input)))
  expect(await served.fail(call(caller, tool, input))).toMatchObject({ approvalId: id, opened: false })
})
