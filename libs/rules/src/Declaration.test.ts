import { Effect } from "effect"
import { expect, it } from "vitest"
import { checkDocument } from "./Check.js"
import { readDocument, readRules } from "./Read.js"

const read = (...actions) => readRules({ data: { actions } })
const problem = (action) => Effect.runPromise(Effect.flip(read({ name: "a.b", ...action }))).then((it) => it.message)
const check = async (input) => (await Effect.runPromise(read({ name: "a.b", input }))).declared("a.b").checkInput

it("takes each key from the most specific entry, and adds up scopes and secrets", async () => {
  const set = await Effect.runPromise(
    read(
      { name: "crm.merge", deadline: "5m", scopes: ["merge"] },
      { name: "*", secretFields: ["password"], risk: "medium" },
      { name: "crm.*", deadline: "10s", scopes: ["crm"], risk: "high" }
    )
  )
  expect(set.declared("crm.merge")).toMatchObject({
    name: "crm.merge",
    targetType: "crm",
    risk: "high",
    deadline: 300_000,
    maxDeadline: 300_000,
    scopes: ["crm", "merge"],
    secretFields: ["password"]
  })
  expect(set.declared("other")).toMatchObject({ risk: "medium", deadline: 60_000, scopes: [] })
})

it.each([
  [{ input: { type: "object", requird: ["id"] } }, /actions\[0\].input: .*unknown keyword: "requird"/],
  [{ input: { type: "text" } }, /actions\[0\].input: .*type must be/],
  [{ input: { $async: true, type: "string" } }, /actions\[0\].input: .*\$async/],
  [{ input: { $ref: "https://example.com/schema.json" } }, /actions\[0\].input: .*can't resolve/],
  [{ input: { pattern: "(?=a)" } }, /actions\[0\].input: .*\(\?=/],
  [{ deadline: "1h", maxDeadline: "5m" }, /actions\[0\].maxDeadline: is shorter than deadline/]
])("refuses the declaration %j", async (action, expected) => {
  expect(await problem(action)).toMatch(expected)
})

it.each([
  [{ required: ["constructor"] }, {}, "input.constructor is missing."],
  [{ items: { properties: { "a/b": { enum: [1] } } } }, [{ "a/b": 2 }], /^input\[0\].a\/b must be .*: \[1\]\.$/],
  [
    { uniqueItems: true },
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 }
    ],
    "input must not have duplicate items."
  ],
  [{ pattern: "^(a+)+$" }, `${"a".repeat(100_000)}!`, /^input must match pattern/],
  [{ anyOf: [{ type: "string" }, { type: "null" }] }, 1, "input must match a schema in anyOf."]
])("says where an input does not fit %j", async (schema, input, message) => {
  expect((await check(schema))(input).message).toMatch(message)
})

it("takes a schema as generators write it", async () => {
  const fits = await check({
    $schema: "http://json-schema.org/draft-07/schema#",
    properties: { to: { $ref: "#/definitions/mail" }, eur: { multipleOf: 0.01 }, id: { pattern: "^p" } },
    definitions: { mail: { type: "string", format: "email", pattern: "@" } }
  })
  expect(fits({ to: "a@b", eur: 0.07, id: "p1" })).toBeUndefined()
  expect(fits({ id: "@" }).field).toBe("input.id")
})

it("checks a rule's fields against a declared schema, with no configuration", async () => {
  const document = await Effect.runPromise(
    readDocument({
      data: {
        actions: [{ name: "pay.*", input: { properties: { cents: {} } } }],
        rules: [{ name: "r", action: "pay.out", when: "input.cent < 5", then: "allow" }]
      }
    })
  )
  expect(checkDocument(document, { actions: undefined, hasUpstreams: false }).problems).toMatchObject([
    { key: "rules[0].when", message: "the schema of pay.out has no input.cent. Did you mean cents?" }
  ])
})
