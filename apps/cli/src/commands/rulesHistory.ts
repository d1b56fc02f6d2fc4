// The commands of `rules` that read recorded calls.
import {
  explainRecorded,
  HistoryQuery,
  type ReplayedCall,
  type ReplayReport,
  replayRules,
  type RuleCount,
  suggestionsAsYaml,
  suggestRules
} from "@countersign/history"
import { errorJson, formatPrincipal, Identifier, inert, type RequestContext } from "@countersign/model"
import { coreLayer } from "@countersign/runtime"
import { Effect, Either, Schema } from "effect"
import { type Common, type Leaf, ledgerCommand } from "../Commands.js"
import { showExplanation } from "../Explanation.js"
import { type Failure, report, type WrongUsage } from "../Failure.js"
import { entryFilterFlags, type Flag, flag } from "../Flags.js"
import { count, section, table } from "../Layout.js"
import { asReader, operatorContext } from "../Operator.js"
import { makeProgress, type Result, write } from "../Output.js"
import { loadRules, rulesFileFlag } from "../RulesSource.js"

export const reasonFlag = (byDefault: string): Flag<string> =>
  flag("reason", "CODE", `Why contents are read. It is kept in the ledger. The default is ${byDefault}.`, Identifier)

const period = {
  action: flag("action", "NAME", "Only this action. * stands for any text.", HistoryQuery.fields.action.from),
  from: entryFilterFlags.from,
  to: entryFilterFlags.to
}

const readerContext = (common: Common): Effect.Effect<RequestContext, WrongUsage> =>
  Effect.map(operatorContext(common), asReader)

const past = { allow: "allowed", hold: "held", deny: "denied" } as const
const answers = ["allow", "hold", "deny"] as const

const doubts = {
  secret: "a rule reads a secret, which was not kept",
  redacted: "its input was redacted",
  owner: "what its evaluate found is not on record"
} as const

const deciders = (rules: ReadonlyArray<string>): string => rules.join(", ") || "default"

const lineOf = (call: ReplayedCall): string => {
  const words = [
    call.occurredAt,
    call.entryId,
    formatPrincipal(call.principal),
    `${call.actionName} ${call.summary ?? `${call.targetType}:${call.targetId}`}`,
    `was ${past[call.was]}, now ${past[call.now]} by ${deciders(call.decidedBy)}${call.unsure ? ` (unsure: ${doubts[call.unsure]})` : ""}`
  ]
  return `${inert(words.join("  "))}\n`
}

const summaryOf = ({ calls, changed, contentsGone, unsure, ...counts }: ReplayReport): string => {
  const changes = table(
    {
      WAS: (was: (typeof answers)[number]) => past[was],
      "NOW ALLOWED": (was) => String(counts.answers[was].allow),
      "NOW HELD": (was) => String(counts.answers[was].hold),
      "NOW DENIED": (was) => String(counts.answers[was].deny)
    },
    calls > contentsGone ? answers : []
  )
  const rules = table<RuleCount>(
    {
      RULE: ({ rule }) => rule,
      MATCHED: (it) => String(it.matched),
      DECIDED: (it) => String(it.decided),
      CHANGED: (it) => String(it.changed),
      FAILED: (it) => String(it.failed)
    },
    calls > contentsGone ? counts.rules : []
  )
  const sentences = [
    `Of ${count(calls, "call")}, ${changed} would have another answer.`,
    ...(contentsGone > 0 ? [`There is no answer for ${count(contentsGone, "call")} whose contents are gone.`] : []),
    ...(unsure > 0 ? [`The answer for ${count(unsure, "call")} is unsure.`] : [])
  ]
  return `${sentences.join(" ")}${section("Answers", changes)}${section("Rules", rules)}\n`
}

export const replay: Leaf = ledgerCommand({
  name: "replay",
  summary: "Run the rules over recorded calls, and show those that would have another answer.",
  parameters: { rules: rulesFileFlag, ...period, reason: reasonFlag("rules_replay") },
  details: "It reads the calls' inputs, and records that once as a sensitive read. It changes nothing else.",
  run: ({ rules, reason = "rules_replay", ...query }, common) =>
    Effect.gen(function* () {
      const [ruleSet, context, progress] = yield* Effect.all([
        loadRules(rules, common),
        readerContext(common),
        makeProgress
      ])
      let printed = 0
      const asJson = (call: ReplayedCall): string => `${printed++ === 0 ? "" : ","}\n${JSON.stringify(call)}`
      const asText = (call: ReplayedCall): string => (printed++, lineOf(call))

      // The document is written piece by piece, because every call may have another answer.
      if (common.json) yield* write('{"data":[')
      const replayed = yield* replayRules(context, ruleSet, { ...query, reasonCode: reason }, (read, calls) =>
        Effect.zipRight(
          calls.length > 0 ? write(calls.map(common.json ? asJson : asText).join("")) : Effect.void,
          progress("Calls read:", read)
        )
      ).pipe(Effect.either)

      if (Either.isRight(replayed)) {
        const ending = common.json
          ? `\n],${JSON.stringify(replayed.right).slice(1)}\n`
          : `${printed > 0 ? "\n" : ""}${summaryOf(replayed.right)}`
        return yield* write(ending)
      }
      if (!common.json || replayed.left._tag === "OutputClosed") return yield* Effect.fail(replayed.left)
      yield* write(`\n],"error":${JSON.stringify(errorJson(replayed.left))}}\n`)
      return yield* report(replayed.left, "countersign rules replay", false)
    })
})

const fewestApprovals = 5

export const suggest: Leaf = ledgerCommand({
  name: "suggest",
  summary: "Print allow rules for what people keep approving and never deny.",
  parameters: {
    ...period,
    least: flag(
      "min",
      "N",
      `How many approvals it takes: ${fewestApprovals} by default.`,
      Schema.Int.pipe(Schema.positive()),
      Number
    ),
    reason: reasonFlag("rules_suggest")
  },
  details: "It reads the requests' inputs, and records that once as a sensitive read. It changes no rule.",
  run: ({ least = fewestApprovals, reason = "rules_suggest", ...query }, common) =>
    Effect.gen(function* () {
      const [context, progress] = yield* Effect.all([readerContext(common), makeProgress])
      const data = yield* suggestRules(context, { ...query, reasonCode: reason }, least, (read) =>
        progress("Requests read:", read)
      )
      const note =
        data.length === 0
          ? `No principal has had ${count(least, "request")} for one action approved, and none denied.`
          : "Read these before you use them. `countersign rules replay` shows what they would let through."
      return { json: { data, nextCursor: null }, text: suggestionsAsYaml(data), note }
    })
})

/** `rules explain` for a call that is on record. */
export const explainById = (
  id: string,
  { file, reason = "rules_explain" }: Readonly<Record<"file" | "reason", string | undefined>>,
  common: Common
): Effect.Effect<Result, Failure> =>
  Effect.gen(function* () {
    const [ruleSet, context] = yield* Effect.all([loadRules(file, common), readerContext(common)])
    const { recorded, unsure, ...explanation } = yield* Effect.provide(
      explainRecorded(context, ruleSet, { id, reasonCode: reason }),
      coreLayer({})
    )
    const { entryId, actionName, occurredAt, was, rules } = recorded
    const under =
      rules === null ? "with no rules" : rules.version === ruleSet.version ? "under these rules" : "under other rules"
    const lines = [
      `Entry ${entryId}: ${actionName} was ${past[was]} at ${occurredAt} by ${deciders(rules?.decidedBy ?? [])}, ${under}.`,
      ...(unsure ? [`The answer below is unsure: ${doubts[unsure]}.`] : [])
    ]
    const { json, text } = showExplanation(explanation)
    return { json: { ...json, recorded, unsure }, text: `${lines.map(inert).join("\n")}\n\n${text}` }
  })
