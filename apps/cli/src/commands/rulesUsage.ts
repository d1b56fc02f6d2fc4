import { type LimitUsage, limitUsage } from "@countersign/actions"
import { defaultOrganization, formatDuration, Identifier, inert } from "@countersign/model"
import { Chunk, Effect, Schema, Stream } from "effect"
import { type Leaf, ledgerCommand } from "../Commands.js"
import { flag } from "../Flags.js"
import { type Table, table } from "../Layout.js"
import { wrong } from "../Parameters.js"
import { loadRules, rulesFileFlag } from "../RulesSource.js"

const columns: Table<LimitUsage> = {
  RULE: ({ rule }) => rule,
  PER: ({ per, id }) => (per === null ? `(total ${id})` : per || "(all)"),
  USED: ({ used }) => String(used),
  LEFT: ({ left }) => String(left),
  MAX: ({ max }) => String(max),
  WITHIN: ({ withinMillis }) => formatDuration(withinMillis)
}

const mostRows = 10_000

export const usage: Leaf = ledgerCommand({
  name: "usage",
  summary: "Show what is used and left of each limit.",
  parameters: {
    rules: rulesFileFlag,
    rule: flag("rule", "NAME", "Only this rule's limit.", Identifier),
    per: flag("per", "VALUE", "Only the total for this value of per, such as a principal's id.", Schema.String)
  },
  details: "A value that comes from inputs is not stored, so it is shown only when --per gives it.",
  run: ({ rules, ...only }, common) =>
    Effect.gen(function* () {
      const ruleSet = yield* loadRules(rules, common)
      if (only.rule !== undefined && !ruleSet.rules.some(({ name, limit }) => limit && name === only.rule))
        return yield* wrong(`The rules have no limit named ${inert(only.rule)}.`)
      const totals = limitUsage(ruleSet, common.organizationId ?? defaultOrganization, only)
      const found = Chunk.toReadonlyArray(yield* Stream.runCollect(Stream.take(totals, mostRows + 1)))
      const [data, truncated] = [found.slice(0, mostRows), found.length > mostRows]
      return {
        json: { data, nextCursor: null, truncated },
        text: table(columns, data) || "Nothing of any limit is used.",
        note: truncated ? `These are the first ${mostRows} totals. Narrow them with --rule or --per.` : undefined
      }
    })
})
