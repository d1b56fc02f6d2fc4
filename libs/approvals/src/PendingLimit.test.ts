import { agent, call, deny, refundTool, start } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { PendingLimit } from "./PendingLimit.js"

it.each(["external", "database"] as const)("holds against a burst of calls whose effect is %s", async (effect) => {
  const { run } = await start({ tools: [refundTool({ approval: "required", effect })] })
  const ask = (amount, by = agent()) =>
    Effect.flip(call(by, "refund", { invoice: "i1", amount })).pipe(Effect.provideService(PendingLimit, 3))
  const answers = await run(Effect.forEach([...Array(20).keys()], (amount) => ask(amount), { concurrency: 20 }))
  const held = answers.filter(({ code }) => code === "APPROVAL_REQUIRED")
  expect(held).toHaveLength(3)
  expect(answers.filter(({ reason }) => reason === "TooManyPending")).toHaveLength(17)

  expect(await run(ask(answers.indexOf(held[0])))).toMatchObject({ approvalId: held[0].approvalId })
  expect(await run(ask(99, agent("a2")))).toMatchObject({ code: "APPROVAL_REQUIRED" })
  await run(deny(held[0].approvalId))
  expect(await run(ask(99))).toMatchObject({ code: "APPROVAL_REQUIRED" })
})
