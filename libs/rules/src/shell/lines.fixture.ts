import type { Json } from "@countersign/model"
import { BigDecimal } from "effect"
import { factsOf } from "../rules.fixture.js"
import type { Finding, RuleSet } from "../RuleSet.js"
import { type Verdict, verdictOf } from "../Verdict.js"

export const places = { cwd: "/p", home: "/home/me" }

export const decided = (
  rules: RuleSet,
  input: Json,
  name = "shell.run"
): Verdict & Readonly<{ findings: ReadonlyArray<Finding> }> => {
  const findings = rules.evaluate(factsOf(input, name))
  const action = { name, approval: "conditional", policy: null, risk: "low" } as const
  return { findings, ...verdictOf(findings, { action, used: () => BigDecimal.unsafeFromNumber(0) }) }
}
