import { expect, it } from "vitest"
import { EmbeddedError } from "./embedded/index.js"
import { toUnavailable } from "./Outage.js"
import { SqlFailure } from "./Driver.js"

const after = (cause: unknown) => toUnavailable(new SqlFailure({ stage: "statement", cause }))
const fromServer = (code: string, severity = "ERROR") => Object.assign(new Error('bad "secret"'), { code, severity })

it.each(["Unreachable", "ConnectionLost"] as const)("keeps the embedded engine's reason %s", (reason) => {
  const error = after(new EmbeddedError({ reason, message: "The owner left." }))
  expect(error.reason).toBe(reason)
  expect(error.message.includes("may have been committed")).toBe(reason === "ConnectionLost")
})

it.each([
  ["40001", "ERROR", "Contention"],
  ["40P01", "ERROR", "Contention"],
  ["25P03", "FATAL", "ConnectionLost"],
  ["23505", "ERROR", "Statement"]
])("takes %s (%s) for %s", (code, severity, reason) => {
  expect(after(fromServer(code, severity)).reason).toBe(reason)
})

it("does not repeat a value that the server quotes", () => {
  expect(after(fromServer("22P02")).message).not.toContain("secret")
})
