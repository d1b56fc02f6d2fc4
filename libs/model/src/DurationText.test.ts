import { expect, it } from "vitest"
import { parseDuration } from "./DurationText.js"

it("reads durations as people type them", () => {
  for (const text of ["90m", "90 minutes", "1.5h", "1h30m", " 1 Hour 30 min ", "5400s", "5400000ms"]) {
    expect(parseDuration(text), text).toBe(5_400_000)
  }
  expect(parseDuration("1w")).toBe(parseDuration("7 days"))
})

it.each(["", "30", "0s", "-5m", "1M", "2 months", "1h30", "h", "1,5h", "1e3s"])("refuses the duration %j", (text) => {
  expect(parseDuration(text)).toBeUndefined()
})
