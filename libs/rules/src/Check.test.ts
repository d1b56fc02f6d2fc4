import type { Json, SelectedAction } from "@countersign/model"
import { Effect, JSONSchema, Schema } from "effect"
import { expect, it } from "vitest"
import { z } from "zod"
import { checkDocument } from "./Check.js"
import { readDocument } from "./Read.js"

const Line = Schema.Struct({ price: Schema.Number }).annotations({ identifier: "Line" })
const Refund = Schema.Struct({
  cents: Schema.Number,
  lines: Schema.NullOr(Schema.Array(Line)),
  labels: Schema.Record({ key: Schema.String, value: Schema.String }),
  extra: Schema.Unknown,
  to: Schema.Union(Schema.Struct({ iban: Schema.String }), Schema.Struct({ card: Schema.String }))
})

const actions = Object.entries({
  "payment.refund": JSONSchema.make(Refund),
  "payment.void": z.toJSONSchema(z.object({ reason: z.string() }), { io: "input" })
}).map(([name, schema]) => ({
  action: { name, approval: "conditional" } as SelectedAction,
  commandTargetField: undefined,
  inputSchema: schema as unknown as Json
}))

const check = async (action: string, when: string): Promise<ReadonlyArray<string>> => {
  const data = { actions: [{ name: "crm.*" }], rules: [{ name: "r", action, when, then: "hold" }] }
  const report = checkDocument(await Effect.runPromise(readDocument({ data })), { actions, hasUpstreams: false })
  const notes = report.notes.filter(({ key }) => key.startsWith("rules"))
  return [...report.problems.map(({ message }) => message), ...notes.map(({ message }) => `Note: ${message}`)]
}

it.each([
  ["payment.refund", "input.lines.all(l, l.price > 1) && input.lines[0].price > input['cents']"],
  ["payment.refund", "input.labels.any == input.extra.thing.at.all && has(input.to.card)"],
  ["payment.refund", "[{'a': 1}].all(input, input.a == 1)"],
  ["payment.*", "has(input.cents) && input.cents > 1"],
  ["crm.add", "input.anything"]
])("has nothing to say of %s when %s", async (action, when) => expect(await check(action, when)).toEqual([]))

it.each([
  ["payment.refnud", "true", /^payment.refnud matches no action.*Did you mean payment.refund\?/],
  ["payments.*", "true", /^payments.\* matches no action.*Did you mean payment.\*\?/],
  ["mcp.files.*", "input.path == ''", /^Note: .*a gateway's tools/],
  ["payment.refund", "input.cent > 1 && input.cent < 5", /^the schema .* has no input.cent. Did you mean cents\?/],
  ["payment.refund", "has(input.to.ibn)", /^the schema .* has no input.to.ibn. Did you mean iban\?/],
  [
    "payment.refund",
    "input.lines.exists(l, l.prise > 1)",
    /^the schema .* has no input.lines\[\].prise. Did you mean price\?/
  ],
  ["payment.refund", "input.labels[input.key] == ''", /^the schema .* has no input.key\./],
  ["payment.void", "input.reason.length > 1", /^the schema .* has no input.reason.length/],
  ["payment.*", "input.cents > 1", /^Note: the input of payment.void has no input.cents, so this fails there/],
  ["*", "has(input.country)", /^Note: .*has no input.country/]
])("remarks on %s when %s", async (action, when, remark) => {
  expect(await check(action, when)).toEqual([expect.stringMatching(remark)])
})
