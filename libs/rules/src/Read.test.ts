import { describe, expect, it } from "vitest"
import { fromData, fromText, refusalOf } from "./rules.fixture.js"

const plain = `rules:
  - name: large
    action: [b.*, a]
    when: input.cents > 100
    then: hold
    policy: { quorum: 2, approvers: [zoe, ann, zoe], risk: high, standing: { for: 8h } }
  - name: total
    action: a
    then: hold
    limit: { sum: input.cents, within: 24h, max: 500 }
`

describe("reading", () => {
  it("fills in the defaults", async () => {
    expect((await fromText(plain)).rules).toStrictEqual([
      {
        name: "large",
        actions: ["a", "b.*"],
        when: "input.cents > 100",
        then: "hold",
        observe: false,
        policy: {
          lifetimeMillis: 86_400_000,
          quorum: 2,
          approvers: ["ann", "zoe"],
          approverScope: null,
          independent: false,
          risk: "high",
          standing: { millis: 28_800_000, uses: 100 }
        }
      },
      {
        name: "total",
        actions: ["a"],
        then: "hold",
        observe: false,
        limit: { sum: "input.cents", perIsContents: false, withinMillis: 86_400_000, max: 500 }
      }
    ])
  })

  it.each([
    ["a BOM and CRLF", `\uFEFF${plain.replaceAll("\n", "\r\n")}`],
    ["comments and cases", `# Ours.\n${plain}actions:\ntests: [{ action: a, expect: hold }]`],
    ["other spellings", plain.replace("24h", "24 hours").replace("hold", "HOLD").replace("high", "High")],
    ["a default that is spelt out", plain.replace("quorum: 2", "quorum: 2, lifetime: 1d, retries: 0")],
    [
      "anchors and a merge",
      plain.replace("    then: hold", "    <<: &held { then: hold }").replace("    then: hold", "    <<: *held")
    ]
  ])("gives the same version with %s", async (_, text) => {
    expect((await fromText(text)).version).toBe((await fromText(plain)).version)
  })

  it("reads its own text back, as JSON and as data", async () => {
    const { text, version, rules } = await fromText(plain)
    const indented = JSON.stringify(JSON.parse(text), null, "\t")
    for (const again of [await fromText(text), await fromText(indented), await fromData(JSON.parse(text))]) {
      expect(again).toMatchObject({ version, rules })
    }
  })

  it("gives another version to another meaning", async () => {
    expect((await fromText(plain.replace("500", "501"))).version).not.toBe((await fromText(plain)).version)
  })
})

describe("refusing", () => {
  it("lists every problem with its place", async () => {
    const text = plain
      .replace("when", "wen")
      .replace("quorum: 2", "quorum: 3")
      .replace("total", "large")
      .replace("sum: input", "sum: inptu")
    expect((await refusalOf(text)).split("\n")).toEqual([
      "r.yaml:4:5: rules[0].wen: is not a known key. Did you mean when?",
      "r.yaml:6:26: rules[0].policy.approvers: has fewer approvers than the quorum. Add approvers, or lower the quorum.",
      "r.yaml:7:5: rules[1].name: large is a duplicate name: rules[0] has it. Rename one.",
      "r.yaml:10:14: rules[1].limit.sum: unknown variable: inptu, at character 1 of `inptu.cents`. Did you mean input?"
    ])
  })

  it.each([
    ["when: ''", "when: must not be empty"],
    ["when:", "when: is empty"],
    ["when: true", "when: must be an expression, as text"],
    ["when: input.a >", "when: unexpected token"],
    ["when: 1 + 1", "must give true or false"],
    ["when: action == 'x'", "Write action.name"],
    ["when: organization.id == 'x'", "Write organization, which is its id"],
    ["when: principal.typ == 'x'", "Did you mean type?"],
    ["when: input.a.startWith('x')", "Did you mean startsWith?"],
    ["when: input.a.matches(input.b)", "written out in quotes"],
    ["when: size({input.a:1}) > 0", "keys of a map must be written out"],
    ["when: input.a.matches('(')", "missing closing )"],
    ["when: ! has(input.a)", "starts with ! in quotes"],
    ["when: !has(input.a)", "starts with ! in quotes"],
    ["then: deny", "r.yaml:5:5: then: is a duplicate key"],
    ["comand: rm", "comand: is not a known key"],
    ["__proto__: { observe: true }", "__proto__: is not a known key"],
    ["policy: { quorum: 11 }", "policy.quorum: must be a whole number from 1 to 10"],
    ["policy: { risk: hihg }", "must be one of low, medium, high, critical"],
    ["policy: { lifetime: 30 }", "must be a duration such as 24h"],
    ["limit: { within: 1h }", "limit.max: is missing"],
    ["limit: { within: 1h, max: .inf }", "limit.max is Infinity"],
    [`message: ${"x".repeat(513)}`, "message: is longer than the limit of 512 bytes"]
  ])("a hold with %s", async (line, problem) => {
    expect(await refusalOf(`rules:\n  - name: r\n    action: a\n    then: hold\n    ${line}\n`)).toContain(problem)
  })

  const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n}, `.repeat(9)}]`).join("\n")
  const merges = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} { <<: [${`*a${n}, `.repeat(9)}] }`).join(
    "\n"
  )

  it.each([
    ["an empty file", "# Nothing.\n", "is empty"],
    ["a list", "- name: r", "must be an object"],
    ["a bare *", "rules:\n  - action: *\n", 'as in "*"'],
    ["a policy on an allow", "rules: [{ name: r, action: a, then: Allow, policy: {} }]", "only a hold has a policy"],
    [
      "a limit on an allow",
      "rules: [{ name: r, action: a, then: allow, limit: { within: 1h, max: 1 } }]",
      "an allow cannot"
    ],
    ["a number for an action", "rules: [{ name: r, action: 4, then: deny }]", "must be a name, or a list of names"],
    ["no actions", "rules: [{ name: r, action: [], then: deny }]", "action: must not be empty"],
    ["an open summary", "actions: [{ name: a, summary: 'x {{ input.a' }]", "never closed"],
    ["two documents", "rules: []\n---\nrules: []", "a second document"],
    ["an alias bomb", `a0: &a0 [x]\n${bomb}`, "aliases that expand past the limit"],
    ["a bomb of merges", `a0: &a0 { x: 1 }\n${merges}`, "aliases that expand past the limit"],
    ["a cycle", "rules: &all [*all]", "nested deeper"],
    ["deep nesting", "[".repeat(20_000), "r.yaml:1:"],
    ["a large file", `rules: []\n#${"x".repeat(1024 * 1024)}`, "larger than the limit of 1 MiB"]
  ])("%s", async (_, text, problem) => expect(await refusalOf(text)).toContain(problem))
})
