import { refundTool } from "@countersign/testing"
import { expect, it } from "vitest"
import { resolveConfig } from "./Config.js"

it("refuses settings that cannot work", () => {
  const problem = (config) => resolveConfig(config).left?.message
  const hook = { url: "https://hooks.invalid/SECRET" }
  expect(problem({ worker: { lease: "10 millis" } })).toBe("worker.lease must be at least 1 second.")
  expect(problem({ notifications: [hook] })).toContain("needs publicUrl")
  expect(problem({ notifications: [{ url: "SECRET" }] })).toMatch(/^notifications\[0\].url must be an http[^A-Z]*URL/)
  expect(problem({ notifications: [{ ...hook, events: ["approval.denied", "approved"] }] })).toBe(
    'notifications[0].events[1] must be "approval.requested" or "approval.approved" or "approval.denied" or ' +
      '"approval.cancelled" or "approval.superseded" or "approval.expired".'
  )
  expect(problem({ notifications: [{ ...hook, events: [] }] })).toBe(
    "notifications[0].events must name at least one event."
  )
  expect(problem({ notifications: [{ ...hook, events: "approval.denied" }] })).toBe(
    "notifications[0].events must be an array."
  )
  expect(problem({ publicUrl: "https://a.invalid/#x" })).toContain("no query or fragment")
})

it("refuses an action whose retention policy is not among those listed", () => {
  const problem = (policy, retention) =>
    resolveConfig({ tools: [refundTool({ retention: policy })], retention }).left?.message
  const listed = { short: { after: "1 day" } }
  expect(problem("shrot", listed)).toBe(
    "Tool refund (action invoice.refund): there is no retention policy shrot. Add it to retention, or name one of short."
  )
  expect(problem("constructor", listed)).toContain("no retention policy constructor")
  expect([problem("short", listed), problem("default", listed), problem("shrot", undefined)]).toEqual(
    Array(3).fill(undefined)
  )
})
