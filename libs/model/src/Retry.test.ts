import { Effect, Schedule } from "effect"
import { expect, it } from "vitest"
import { retry } from "./Retry.js"

it.each([
  [[], "done"],
  [["busy", "busy"], "done"],
  [["busy", "busy", "busy"], "busy"],
  [["busy", "broken"], "broken"],
  [["broken"], "broken"]
])("with two retries, comes through %j as %s", (errors, outcome) => {
  const left = [...errors]
  const attempt = Effect.suspend(() => (left.length > 0 ? Effect.fail(left.shift()) : Effect.succeed("done")))
  const policy = { while: (error) => error === "busy", schedule: Schedule.recurs(2) }
  expect(Effect.runSync(Effect.merge(retry(attempt, policy)))).toBe(outcome)
  expect(left).toEqual([])
})
