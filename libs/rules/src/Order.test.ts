import { implies, limits, requirementsOf, type SelectedAction } from "@countersign/model"
import { BigDecimal, FastCheck as fc } from "effect"
import { expect, it } from "vitest"
import { idlePatterns } from "./Pattern.js"
import { factsOf, fromData } from "./rules.fixture.js"
import { higherRisk, reasonsOf, recordOf, type Verdict, verdictOf } from "./Verdict.js"

const seed = Number(process.env.FUZZ_SEED ?? 1)
const runs = { seed, numRuns: 300 * Number(process.env.FUZZ_SCALE ?? 1) }

const policy = fc.record(
  {
    quorum: fc.integer({ min: 1, max: 2 }),
    approvers: fc.shuffledSubarray(["ann", "bob", "cy"], { minLength: 2 }),
    approverScope: fc.constantFrom("finance", "legal"),
    independent: fc.boolean(),
    lifetime: fc.constantFrom("1h", "24h", "7d"),
    risk: fc.constantFrom("low", "high"),
    retries: fc.nat(2),
    standing: fc.record({ for: fc.constantFrom("1h", "8h") })
  },
  { requiredKeys: [] }
)
const limit = fc.record({ sum: fc.constant("input.n"), within: fc.constant("1h"), max: fc.nat(12) })

const ruleThat = (then: string): fc.Arbitrary<object> =>
  fc.record(
    {
      action: fc.constantFrom("payment.refund", "payment.*", "*", "other"),
      then: fc.constant(then),
      when: fc.constantFrom("input.n > 3", "input.n <= 5", "input.absent", "has(input.n)"),
      observe: fc.constantFrom(false, false, true),
      ...(then === "hold" && { policy }),
      ...(then !== "allow" && { limit })
    },
    { requiredKeys: ["action", "then"] }
  )

const someRules = fc
  .array(fc.oneof(...["allow", "allow", "hold", "hold", "hold", "deny"].map(ruleThat)), { maxLength: 5 })
  .map((rules) => rules.map((rule, at) => ({ name: `r${at}`, ...rule })))

const calls = fc.record({
  n: fc.constantFrom(0, 4, 9, -1, "4", null, [4], undefined),
  approval: fc.constantFrom<Array<SelectedAction["approval"]>>("never", "conditional", "required")
})

const decide = async (
  rules: ReadonlyArray<object>,
  { n, approval }: typeof calls extends fc.Arbitrary<infer A> ? A : never
): Promise<Verdict & { version: string }> => {
  const { version, evaluate } = await fromData({ rules })
  const action = { name: "payment.refund", approval, policy: null, risk: "low" } as const
  return { version, ...verdictOf(evaluate(factsOf({ n })), { action, used: () => BigDecimal.fromBigInt(3n) }) }
}

it("gives the same version and verdict in any order", async () => {
  const orders = someRules.chain((rules) =>
    fc.tuple(fc.constant(rules), fc.shuffledSubarray(rules, { minLength: rules.length }))
  )
  await fc.assert(
    fc.asyncProperty(orders, calls, async ([rules, shuffled], call) => {
      expect(await decide(shuffled, call)).toEqual(await decide(rules, call))
    }),
    runs
  )
})

it("never lets more through for one more hold or deny", async () => {
  const strictness = ({ then }: Verdict): number => ["allow", "hold", "deny"].indexOf(then)
  await fc.assert(
    fc.asyncProperty(
      someRules,
      fc.oneof(ruleThat("hold"), ruleThat("hold"), ruleThat("deny")),
      calls,
      async (rules, added, call) => {
        const [before, after] = [await decide(rules, call), await decide([...rules, { name: "added", ...added }], call)]
        expect(strictness(after)).toBeGreaterThanOrEqual(strictness(before))
        if (before.then !== "hold" || after.then !== "hold") return
        expect(higherRisk(after.risk, before.risk)).toBe(after.risk)
        for (const loose of requirementsOf(before.policy)) {
          expect(requirementsOf(after.policy).some((strict) => implies(strict, loose))).toBe(true)
        }
        // The first hold may grant a longer life, retries or standing approvals. A further one only takes away.
        if (before.decidedBy.length === 0) return
        expect(after.policy.lifetimeMillis).toBeLessThanOrEqual(before.policy.lifetimeMillis)
        expect(after.policy.retries ?? 0).toBeLessThanOrEqual(before.policy.retries ?? 0)
        expect(after.policy.standing?.millis ?? 0).toBeLessThanOrEqual(before.policy.standing?.millis ?? 0)
      }
    ),
    runs
  )
})

it.each([[undefined], [null], ["4"], [[4]], [-1]])("holds the amount %j, whatever allows it", async (n) => {
  const rules = [
    { name: "any", action: "*", then: "allow" },
    { name: "total", action: "*", then: "hold", limit: { sum: "input.n", within: "1h", max: 100 } }
  ]
  expect(await decide(rules, { n: n as never, approval: "conditional" })).toMatchObject({ then: "hold" })
})

it.each([[undefined], [null], ["4"], [[4]]])("does not allow the amount %j by comparing it", async (n) => {
  const rules = [{ name: "small", action: "*", when: "input.n <= 5", then: "allow" }]
  expect(await decide(rules, { n: n as never, approval: "conditional" })).toMatchObject({ then: "hold" })
})

it("keeps its record and its reasons small enough for an entry, however many rules match", async () => {
  const rule = { action: "*", when: "input.absent", then: "deny", message: "m".repeat(512) }
  const rules = Array.from({ length: 1000 }, (_, n) => ({
    name: `${n}`.padEnd(64, "x"),
    observe: n % 2 === 0,
    ...rule
  }))
  const verdict = await decide(rules, { n: 0, approval: "never" })
  const record = recordOf(verdict.version, verdict.matched, verdict)
  expect(JSON.stringify([record, reasonsOf(verdict.matched, verdict)]).length).toBeLessThan(limits.entryBytes * 0.6)
})

it("fails every rule with an expression once a call's rules have used up their steps together", async () => {
  const costly = (at) => ({
    name: `r${at}`,
    action: "*",
    then: "allow",
    when: `input.all(a, input.all(b, b > -${at + 1}))`
  })
  const facts = factsOf(Array.from({ length: 400 }, (_, at) => at))
  const failures = async (count) =>
    (
      await fromData({
        rules: [...Array.from({ length: count }, (_, at) => costly(at)), { name: "z", action: "*", then: "hold" }]
      })
    )
      .evaluate(facts)
      .map(({ failure }) => failure)
  expect(await failures(2)).toEqual([undefined, undefined, undefined])
  expect(await failures(100)).toEqual([...Array(100).fill(expect.stringContaining("10,000,000 steps")), undefined])
})

it("names the patterns under a prefix that fit no action", () => {
  const rules = [{ name: "r", actions: ["mcp.crm.delte", "mcp.crm.get*", "mcp.mail.send"] }]
  expect(idlePatterns(rules, "mcp.crm.", [{ name: "mcp.crm.get_one" }])).toEqual([expect.stringContaining("delte")])
})
