import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { repositoryRoot } from "@countersign/testing"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"

const example = readFileSync(join(repositoryRoot, "apps/example/src/snippets/rule-format/countersign.yaml"), "utf8")

const withRules = (text: string, name = "countersign.yaml"): ReturnType<typeof cli> => {
  // Nothing here may open a database.
  const program = cli({ DATABASE_URL: "none" })
  writeFileSync(join(program.cwd, name), text)
  return program
}

it("checks and tests the manual's example, and says what it could not check", async () => {
  const { run } = withRules(example, "countersign.yml")
  expect(await run(["rules", "check"])).toEqual({
    status: 0,
    stdout: "No problems in 4 rules.\n",
    stderr: expect.stringContaining("No configuration gives tools")
  })
  expect(await run(["rules", "test"])).toEqual({ status: 0, stdout: "3 of 3 cases passed.\n", stderr: "" })
})

it("reports a problem with its file, line and key", async () => {
  const { run } = withRules(example.replace("when: input.cents <=", "wen: input.cents <="), "other.yaml")
  const { status, stdout } = await run(["rules", "check", "--rules", "other.yaml", "--json"])
  const problem = {
    file: "other.yaml",
    line: 8,
    column: 5,
    key: "rules[0].wen",
    message: "is not a known key. Did you mean when?"
  }
  expect([status, JSON.parse(stdout)]).toEqual([1, { version: null, problems: [problem], notes: [] }])
  expect(await run(["rules", "check"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Give --rules FILE")
  })
})

it.each([
  [
    example.replace("45000", "40000"),
    "countersign.yaml:30:5: tests[1]: the day's total is a limit: expected hold by daily-total, and got allow by small-refunds."
  ],
  [
    example.replace("quorum: 2,", ""),
    "expected hold with a quorum of 2, and got hold by daily-total, large-refunds with a quorum of 1."
  ],
  [example.replace("cents: 10000", "amount: 1"), "In daily-total, `input.cents` is missing."],
  [example.replace("{ daily-total", "{ daily-totl"), "there is no limit named daily-totl. Did you mean daily-total?"],
  ["rules: []", "There are no cases."]
])("fails test file %#", async (text, said) => {
  const { status, stdout, stderr } = await withRules(text).run(["rules", "test"])
  expect([status, stdout + stderr]).toEqual([1, expect.stringContaining(said)])
})

it("explains a call as the manual shows", async () => {
  const input = '{"paymentId": "pay_17", "cents": 150000}'
  const { stdout } = await withRules(example).run(["rules", "explain", "--action", "payment.refund", "--input", input])
  expect(stdout).toContain("Held by daily-total, large-refunds.")
  expect(readFileSync(join(repositoryRoot, "docs/testing-rules.md"), "utf8")).toContain(stdout)
})

it("explains with what the flags say of the call, in inert text", async () => {
  const when = "principal.id == 'ann' && now.getFullYear() == 2030 && target.id == 't' && organization == 'acme'"
  const rules = [
    { name: "all", action: "a", when, then: "deny", observe: true },
    { name: "count", action: "a", limit: { within: "1h", max: 2 }, then: "deny" }
  ]
  const { run, json } = withRules(
    JSON.stringify({ rules, actions: [{ name: "a", summary: "{{ input.x }}" }] }),
    "countersign.json"
  )
  const call =
    "rules explain --action a --principal user:ann --at 2030-05-01 --target t --org acme --approval never".split(" ")
  expect(await json([...call, "--used", "count=1"])).toMatchObject({
    answer: "allow",
    rules: [
      { rule: "all", matched: true, decided: false },
      { rule: "count", matched: false, limit: { used: 1, amount: 1, max: 2 } }
    ]
  })
  expect(await json([...call, "--used", "count=2"])).toMatchObject({ answer: "deny", decidedBy: ["count"] })
  expect((await run([...call, "--input", '{"x": "\\u001b[2J"}'])).stdout).toContain("Summary: \\u{1b}[2J")
  for (const wrong of ["--input={", "--used=all=1", "--used=count"])
    expect((await run([...call, wrong])).status).toBe(2)
})

it("passes the starter rules against the starter's tool, whose schema and default it knows", async () => {
  const { json, cwd, start } = cli({})
  mkdirSync(join(cwd, "node_modules"))
  symlinkSync(repositoryRoot, join(cwd, "node_modules/countersign"))
  symlinkSync(join(repositoryRoot, "node_modules/effect"), join(cwd, "node_modules/effect"))
  await json(["init"])
  const starter = readFileSync(join(cwd, "countersign.yaml"), "utf8")
  expect(JSON.parse(readFileSync(join(cwd, /\$schema=(.*)/.exec(starter)![1]!), "utf8"))).toHaveProperty(
    "properties.rules"
  )
  expect(await start(["rules", "check"]).finished).toEqual({
    status: 0,
    stdout: "No problems in 2 rules.\n",
    stderr: ""
  })
  expect(await start(["rules", "test"]).finished).toEqual({ status: 0, stdout: "2 of 2 cases passed.\n", stderr: "" })

  writeFileSync(
    join(cwd, "countersign.yaml"),
    starter.replace(/# (?=- name| {2}\w+:)/g, "").replace("cents > 5", "cent > 5")
  )
  expect(await start(["rules", "check"]).finished).toEqual({
    status: 1,
    stdout: expect.stringContaining("rules[1].when: the schema of order.refund has no input.cent. Did you mean cents?"),
    stderr: expect.stringContaining('rules[2].then: order.refund has approval: "required"')
  })
})

it("leaves a rules file that init finds", async () => {
  const { json, cwd } = withRules("rules: []")
  expect(await json(["init"])).toEqual({ path: "effect.config.ts", rules: null })
  expect(readFileSync(join(cwd, "countersign.yaml"), "utf8")).toBe("rules: []")
})
