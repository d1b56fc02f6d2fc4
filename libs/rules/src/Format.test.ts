import { AjvJsonSchemaValidator } from "@modelcontextprotocol/client/validators/ajv"
import { Effect, JSONSchema } from "effect"
import { format } from "prettier"
import { expect, it } from "vitest"
import { RulesData } from "./Format.js"
import { readRules } from "./Read.js"

const schema = JSONSchema.make(RulesData)
const fits = new AjvJsonSchemaValidator().getValidator(schema as never)

it("is the schema that the package ships", async () => {
  const text = await format(JSON.stringify(schema), { parser: "json", printWidth: 120 })
  await expect(text).toMatchFileSnapshot("../../../rules.schema.json")
})

const hold = (more: object): object => ({ rules: [{ name: "r", action: "a", then: "hold", ...more }] })

it.each<[boolean, object]>([
  [true, { $schema: "rules.schema.json" }],
  [true, hold({ action: ["a", "b.*"], when: "input.a", then: "HOLD", message: "No.", observe: true })],
  [true, hold({ policy: { quorum: 2, lifetime: "2 hours", risk: "High", standing: { for: "1h30m", uses: 5 } } })],
  [true, hold({ limit: { sum: "input.a", per: "target.id", within: "24h", max: 0.5 } })],
  [true, { actions: [{ name: "a", deadline: "30s", summary: "A" }] }],
  [true, { tests: [{ action: "a", input: [1], principal: { id: "p" }, now: "2030-01-31T09:00:00Z", expect: "hold" }] }],
  [false, { rule: [] }],
  [false, hold({ name: "two words" })],
  [false, hold({ action: [] })],
  [false, hold({ when: " " })],
  [false, hold({ then: "ask" })],
  [true, hold({ command: "git push", path: ["/", "src/**"] })],
  [false, hold({ command: [] })],
  [false, hold({ paths: "/" })],
  [false, hold({ policy: { quorum: 11 } })],
  [false, hold({ policy: { quorum: 1.5 } })],
  [false, hold({ policy: { standing: {} } })],
  [false, hold({ limit: { within: "24", max: 1 } })],
  [false, hold({ limit: { within: "1h", max: -1 } })],
  [false, { tests: [{ action: "a" }] }]
])("agrees with the reader that it is %s that %j is good", async (good, data) => {
  expect([fits(data).valid, await Effect.runPromise(Effect.isSuccess(readRules({ data })))]).toEqual([good, good])
})
