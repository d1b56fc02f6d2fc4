import { agent, hold, refundTool, start, testDatabase } from "@countersign/testing"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"
import { hostile, live } from "../lines.fixture.js"

const heldByTwoRules = async () => {
  const { env, options } = await testDatabase()
  const rule = (name, policy) => ({ name, action: "*", then: "hold", policy: { ...policy, standing: { for: "8h" } } })
  const rules = [rule("finance", { approverScope: "finance" }), rule("legal", { approvers: ["lena"] })]
  const tools = [refundTool({ summary: ({ amount }) => `Refund ${amount} ${hostile}` })]
  const { run } = await start({ tools, rules: { rules } }, options)
  return { ...cli(env), id: await run(hold(agent(), "refund", { invoice: "i1", amount: 7 })) }
}

it("shows the rules, each requirement with its votes, and an inert summary", async () => {
  const { run, json, id } = await heldByTwoRules()
  const voted = await run(["approvals", "approve", id, "--yes", "--as", "user:lena"])
  expect(voted.stdout).toContain("It needs at least 1 more vote.")
  const [listed, shown] = [await run(["approvals", "list"]), await run(["approvals", "show", id])]
  expect(listed.stdout).toMatch(/HELD BY +SUMMARY\n.*finance, legal +Refund 7/)
  expect(shown.stdout).toMatch(/Held by +finance, legal[^]*Summary:\nRefund 7[^]*Command:[^]*"amount": 7/)
  expect(shown.stdout).toMatch(/1 of 1 +user:lena +no +user:lena/)
  expect(shown.stdout).toMatch(/0 of 1 +holders of finance/)
  expect(listed.stdout + shown.stdout).not.toMatch(live)
  expect(JSON.stringify(await json(["approvals", "list"]))).not.toContain("Refund 7")
})

it("gives, lists and revokes a standing approval", async () => {
  const { run, json, id } = await heldByTwoRules()
  const approve = (...flags) =>
    run(["approvals", "approve", id, "--yes", "--as", "user:lena", "--scopes", "finance", ...flags])
  expect(await approve("--uses", "3")).toMatchObject({ status: 2, stderr: expect.stringContaining("Add --for") })
  expect(await approve("--for", "2d")).toMatchObject({ status: 1, stderr: expect.stringContaining("at most 8h") })
  expect((await approve("--for", "1h", "--uses", "3", "--only", "command")).stdout).toMatch(
    /Standing approval:[^]*active +agent:a1 +invoice.refund +invoice:i1 +command +0 of 3 +user:lena/
  )
  const [{ id: standingId }] = (await json(["approvals", "standing", "--status", "active"])).data
  expect((await run(["approvals", "revoke", standingId])).stdout).toBe(`Revoked ${standingId}.\n`)
  expect((await run(["approvals", "standing", "--status", "active"])).stdout).toBe("No standing approvals.\n")
})
