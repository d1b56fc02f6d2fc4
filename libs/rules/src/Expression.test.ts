import type { Json } from "@countersign/model"
import { Effect } from "effect"
import { describe, expect, it } from "vitest"
import { factsOf, findingOf, fromData } from "./rules.fixture.js"
import { compileTemplate } from "./Template.js"

const input: Json = JSON.parse(`{
  "cents": 150, "n": 3, "one": 1, "text": "Hello", "nothing": null, "mixed": [1, "a", null, { "b": 2 }], "tags": ["x", "y"],
  "items": [{ "price": 5 }, { "price": 7.5 }], "constructor": "c", "__proto__": { "admin": true }, "secret": "hunter2"
}`)

describe("a condition", () => {
  it.each([
    "input.cents * 2 == 300 && 2 * input.cents > 299.5",
    "input.cents / 100 == 1.5 && input.cents % 100 == 50 && input.cents - 1 + input.n == 152",
    "input.n == 3 && 3 == input.n && input.n != 4 && input.n == 3.0 && -input.n == -3",
    "double(input.n) == 3 && size(input.tags) == 2.0 && input.n * 0.5 * 2 == 3",
    "input.n in [1, 2, 3] && !(input.n in [4]) && input.n in [1.5, 3] && 1 in input.mixed && input.n + 1 in [4]",
    "'a' in input.mixed && null in input.mixed && !('z' in input.mixed) && !(input.nothing in ['a'])",
    "input.tags == ['x', 'y'] && input.tags.join('-') == 'x-y' && input.items[0] == {'price': 5}",
    "input.tags[input.one] == 'y' && size(input.tags) + input.n == 5",
    "input.items.all(i, i.price > 1) && input.items.map(i, i.price * 2) == [10, 15]",
    "input.items.filter(i, i.price > 6).size() == 1 && input.exists(key, key == 'n')",
    "input.nothing == null && input.text != null && has(input.nothing) && !has(input.absent)",
    "input.?absent.orValue(7) == 7 && cel.bind(twice, input.n * 2, twice + twice == 12)",
    "input.constructor == 'c' && input['__proto__'].admin && !has(input.admin) && !has(input.toString)",
    "input.text.matches('(?i)^hel+o$') && input.text.matches('ell') && !input.text.matches('^ell')",
    "action.name == 'payment.refund' && target.id == 'pay_17' && organization == 'acme'",
    "principal.subtype == null && principal.delegators.exists(d, d.id == 'ann')",
    "now.getHours('Europe/Berlin') == 10 && now - duration('24h') < timestamp('2030-01-31T00:00:00Z')",
    "input.absent > 1 || true",
    "'Ann@example.com'.matches('(?i)^[a-z.]+@example[.]com$') && input.?count.orValue(1) <= 10 && input.?n.orValue(1) == 3",
    "input.items.all(line, line.price * line.price <= 5000)"
  ])("holds: %s", async (when) => {
    expect(await findingOf({ when }, input)).toEqual({ applies: true })
  })

  it.each([
    ["input.n > 1 && input.absent > 1", "`input.absent` is missing"],
    ["input.secret > 1", "`input.secret > 1` has an operand of the wrong type"],
    ["input.nothing <= 100", "`input.nothing <= 100` has an operand of the wrong type"],
    ["input[input.secret] == 1", "`input[input.secret]` is missing"],
    ["bool(input.secret)", "`bool(input.secret)` was given a value that it cannot use"],
    ["now.getHours(input.secret) > 1", "`now.getHours(input.secret) > 1` was given a value that it cannot use"],
    ["input.secret", "`input.secret` is not true or false"],
    ["input.n / 0 > 1", "`input.n / 0` is not a finite number"],
    ["double('NaN') > 1", "`double('NaN')` is not a finite number"],
    ["input.tags.length > 1", expect.stringContaining("`input.tags.length`")],
    ["input.tags[0.5] == 'x'", expect.stringContaining("`input.tags[0.5]`")],
    ["input.secret.length > 1", "`input.secret.length` is missing"]
  ])("fails without quoting the input: %s", async (when, failure) => {
    expect(await findingOf({ when }, input)).toEqual({ applies: false, failure })
  })
})

describe("the budget", () => {
  const large = {
    list: Array.from({ length: 99_000 }, (_, n) => n),
    text: "a".repeat(1_000_000),
    digits: "1".repeat(9999)
  }
  const doubled = (seed: string, twice: string, use: string): string =>
    `cel.bind(v, ${seed}, ${`cel.bind(v, ${twice}, `.repeat(40)}${use}${")".repeat(41)}`

  it.each([
    "input.list.all(a, input.list.all(b, a + b >= 0))",
    "input.list.exists(a, input.list.exists(b, b.absent)) || true",
    "input.list.all(a, a in input.list)",
    "input.list.map(a, input.text + input.text).size() > 0",
    "input.list.map(a, 'x').join(input.text) == ''",
    "input.text.lastIndexOf(input.digits) > 0",
    "input.list.all(a, input.text.matches('a+$'))",
    "input.list.all(a, now.getHours('Asia/Tokyo') > 0)",
    "duration(input.digits) > duration('1s')",
    doubled("'ab'", "v + v", "v.size() > 0"),
    doubled("[1]", "v + v", "v.size() > 0"),
    `${doubled("dyn(1)", "dyn([v, v])", "v")} == ${doubled("dyn(1)", "dyn([v, v])", "v")}`
  ])("stops expression %#", async (when) => {
    expect((await findingOf({ when }, large)).failure).toContain("more than the limit of 2,000,000 steps")
  })

  it.each(["input.list.all(a, a >= 0 && a < size(input.list))", "!input.text.matches('^(a+)+b$')"])(
    "has room for %s",
    async (when) => expect(await findingOf({ when }, large)).toEqual({ applies: true })
  )

  it("is each expression's own, so that one rule cannot make another fail", async () => {
    const rule = (name: string, when: string) => ({ name, action: "*", when, then: "hold" })
    const rules = await fromData({
      rules: [rule("a", "input.list.all(a, a in input.list)"), rule("b", "has(input.list)")]
    })
    expect(rules.evaluate(factsOf(large)).map(({ applies }) => applies)).toEqual([false, true])
  })
})

describe("a limit", () => {
  const limit = { sum: "input.cents", per: "input.customer", within: "1h", max: 10 }

  it.each([[undefined], [null], ["5"], [[5]], [-1], [true], [Number.NaN]])("fails on the amount %j", async (cents) => {
    expect(await findingOf({ limit }, { cents, customer: "c" })).toEqual({
      applies: true,
      failure: expect.stringContaining("`input.cents` is"),
      use: { amount: 0, per: "c" }
    })
  })

  it.each([[undefined], [null], [["c"]], [{}]])("has no use under the key %j", async (customer) => {
    expect(await findingOf({ limit }, { cents: 1, customer })).toEqual({ applies: true, failure: expect.any(String) })
  })

  it('counts 3 and "3" as one key', async () => {
    for (const customer of [3, "3"]) {
      expect((await findingOf({ limit }, { cents: 2, customer })).use).toEqual({ amount: 2, per: "3" })
    }
  })

  it("counts calls for the organization, where it has neither sum nor per", async () => {
    expect((await findingOf({ limit: { within: "1h", max: 1 } }, {})).use).toEqual({ amount: 1, per: "" })
  })

  it("has a use where its condition fails, and none where that is false", async () => {
    const call = { cents: 2, customer: "c" }
    expect(await findingOf({ limit, when: "input.absent" }, call)).toMatchObject({ applies: false, use: { amount: 2 } })
    expect(await findingOf({ limit, when: "false" }, call)).toEqual({ applies: false })
  })

  it.each([
    ["principal.id", false],
    ["principal.id + input.customer", true],
    ["cel.bind(all, input, all.customer)", true],
    ["[input][0].customer", true],
    ["{'k': input.customer}.k", true]
  ])("knows whether the key %s is contents", async (per, perIsContents) => {
    const { rules } = await fromData({ rules: [{ name: "r", action: "*", then: "hold", limit: { ...limit, per } }] })
    expect(rules[0]?.limit).toMatchObject({ perIsContents })
  })
})

describe("a template", () => {
  it.each([
    ["Refund {{ money(input.cents * 1000, 'EUR') }} of {{target.id}}", "Refund €1,500.00 of pay_17"],
    [
      "{{ money(1500, 'jpy') }}, {{ money(-1500, 'KWD') }}, {{ money(1500, 'IDR') }}",
      "¥1,500, -KWD\u00a01.500, IDR\u00a015.00"
    ],
    ["{{ money(9007199254740993, 'USD') }}", "$90,071,992,547,409.93"],
    ["{{ input.mixed }} {{ '}}' }} {{ now }}", '[1, "a", null, {"b": 2}] }} 2030-01-31T09:00:00.000Z'],
    ["{{ input.absent }}", undefined],
    ["{{ money(1.5, 'EUR') }}", undefined],
    ["{{ money(1, input.secret) }}", undefined]
  ])("%s", async (text, line) => {
    expect((await Effect.runPromise(compileTemplate(text)))(factsOf(input))).toBe(line)
  })

  it("is the most specific that matches, in any order", async () => {
    const actions = ["*", "payment.*", "payment.refund", "payment.refund*"].map((name) => ({ name, summary: name }))
    for (const order of [actions, actions.toReversed()]) {
      const { summaryFor } = await fromData({ actions: order })
      const lines = ["payment.refund", "payment.void", "crm.add"].map((name) => summaryFor(name)?.(factsOf({})))
      expect(lines).toEqual(["payment.refund", "payment.*", "*"])
    }
  })
})
