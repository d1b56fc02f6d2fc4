// What each rule made of one call, and what decided it.
import { inert, type Requirement, requirementsOf } from "@countersign/model"
import type { Explanation, Finding } from "@countersign/rules"
import { BigDecimal } from "effect"
import { count, section, table } from "./Layout.js"
import type { Result } from "./Output.js"

const resultOf = (finding: Finding, { verdict, used }: Explanation) => {
  const { rule, use, failure = null } = finding
  return {
    rule: rule.name,
    then: rule.then,
    observe: rule.observe,
    matched: verdict.matched.includes(finding),
    decided: verdict.decidedBy.includes(finding),
    failure,
    when: rule.when ?? null,
    limit:
      rule.limit && use
        ? { used: BigDecimal.unsafeToNumber(used(finding)), amount: use.amount, max: rule.limit.max }
        : null
  }
}

type RuleResult = ReturnType<typeof resultOf>

const whyOf = ({ failure, limit, matched, when }: RuleResult): string => {
  if (failure !== null) return `failed: ${failure}`
  if (limit) return `${limit.used} used and ${limit.amount} more is ${matched ? "past" : "within"} ${limit.max}`
  return when === null ? "it has no condition" : `${when.replace(/\s+/g, " ")} is ${matched}`
}

const needOf = ({ quorum, approvers, approverScope, independent }: Requirement): string => {
  const from = [...(approvers ?? []), ...(approverScope ? [`anyone with ${approverScope}`] : [])].join(", ")
  return `${count(quorum, independent ? "independent approval" : "approval")}${from && ` from ${from}`}`
}

const answers = { allow: "Allowed", hold: "Held", deny: "Denied" } as const

export const showExplanation = (explanation: Explanation): Result & Readonly<{ json: object }> => {
  const { findings, verdict, approval, summary = null } = explanation
  const rules = findings.map((finding) => resultOf(finding, explanation))
  const decidedBy = verdict.decidedBy.map(({ rule }) => rule.name)
  const hold = verdict.then === "hold" ? verdict : undefined
  const lines = [
    `${answers[verdict.then]} by ${decidedBy.join(", ") || `the action's default, approval: ${approval}`}.`,
    ...verdict.decidedBy.flatMap(({ rule }) => rule.message ?? []),
    ...(hold ? [`It needs ${requirementsOf(hold.policy).map(needOf).join(", and ")}. Its risk is ${hold.risk}.`] : []),
    ...(summary === null ? [] : [`Summary: ${summary}`])
  ]
  const results = table<RuleResult>(
    {
      RULE: ({ rule }) => rule,
      THEN: ({ then }) => then,
      RESULT: ({ decided, matched, observe }) =>
        decided ? "decided" : !matched ? "no match" : observe ? "observed" : "matched",
      WHY: whyOf
    },
    rules
  )
  return {
    json: {
      answer: verdict.then,
      decidedBy,
      approval,
      policy: hold?.policy ?? null,
      risk: hold?.risk ?? null,
      summary,
      rules
    },
    text: lines.map(inert).join("\n") + section("Rules", results || "No rule names this action.")
  }
}
