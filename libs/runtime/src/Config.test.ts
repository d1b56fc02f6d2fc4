import { expect, it } from "vitest"
import { resolveConfig } from "./Config.js"

it("refuses settings that cannot work", () => {
  const problem = (config) => resolveConfig(config).left?.message
  const hook = { url: "https://hooks.invalid/SECRET" }
  expect(problem({ worker: { lease: "10 millis" } })).toBe("worker.lease must be at least 1 second.")
  expect(problem({ notifications: [hook] })).toContain("needs publicUrl")
  expect(problem({ notifications: [{ url: "SECRET" }] })).toMatch(/^notifications\[0\].url must be an http[^A-Z]*URL/)
  expect(problem({ publicUrl: "https://a.invalid/#x" })).toContain("no query or fragment")
})
