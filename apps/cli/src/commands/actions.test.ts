import { cli, entries, refundTool, start, testDatabase } from "@countersign/testing"
import { expect, it } from "vitest"

it("lists a published action, and withdraws it once that is confirmed", async () => {
  const { options, env } = await testDatabase()
  const { run } = await start({ deployment: "billing", tools: [refundTool()] }, options)
  const countersign = cli(env)
  const action = { deployment: "billing", name: "invoice.refund", version: "v1" }
  expect(await countersign.json(["actions", "list"])).toMatchObject({ data: [action], nextCursor: null })

  const withdraw = ["actions", "withdraw", "invoice.refund", "--as", "user:ops"]
  expect(await countersign.run([...withdraw, "--deployment", "billing"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("--yes")
  })
  expect(await countersign.run([...withdraw, "--yes"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Deployment default has no action invoice.refund v1")
  })
  expect(await countersign.json([...withdraw, "--deployment", "billing", "--yes"])).toMatchObject(action)
  expect(await run(entries({ actionName: "countersign.action.deselected" }))).toMatchObject([{ principalId: "ops" }])
  expect(await countersign.json(["actions", "list"])).toEqual({ data: [], nextCursor: null })
})
