// Runs a rule set over recorded calls, and reports how its answers differ from those that were given.
import { type Principal, principalOf, type RequestContext, type Timestamp } from "@countersign/model"
import { agentSummary, type RuleSet, type Then } from "@countersign/rules"
import { Effect, Stream } from "effect"
import { undoneAt } from "./Lookups.js"
import { decodeQuery, type HistoryError, type HistoryQuery, type HistoryServices, isOf, readCalls } from "./Reading.js"
import { callStatuses, type Doubt, doubtOf, factsOfRecord, type RecordedCall, type Sighting } from "./RecordedCall.js"
import { type Decided, makeSimulation, windowBefore } from "./Simulation.js"

export interface ReplayedCall {
  readonly entryId: string
  readonly occurredAt: Timestamp
  readonly actionName: string
  readonly principal: Principal
  readonly targetType: string
  readonly targetId: string
  /** The line, path or URL of a coding agent's call, which has no target to know it by. No other contents are given. */
  readonly summary: string | null
  readonly was: Then
  readonly now: Then
  /** With none, the action's default decides. */
  readonly decidedBy: ReadonlyArray<string>
  readonly unsure: Doubt | null
}

export interface RuleCount {
  readonly rule: string
  readonly matched: number
  readonly decided: number
  /** Of the calls that it decided, those that had another answer. */
  readonly changed: number
  /** The calls for which it could not be evaluated. */
  readonly failed: number
}

export interface ReplayReport {
  /** All that were read, those whose contents are gone too. */
  readonly calls: number
  readonly changed: number
  readonly contentsGone: number
  readonly unsure: number
  /** By the recorded answer, and then by the new one. */
  readonly answers: Readonly<Record<Then, Readonly<Record<Then, number>>>>
  readonly rules: ReadonlyArray<RuleCount>
}

type Counting<A> = { -readonly [K in keyof A]: A[K] }

/** A group of calls has been read, and these of them have another answer, or one that is unsure. */
export type ReplayListener<E> = (read: number, notable: ReadonlyArray<ReplayedCall>) => Effect.Effect<void, E>

export const replayRules = <E>(
  context: RequestContext,
  ruleSet: RuleSet,
  query: HistoryQuery,
  listener: ReplayListener<E>
): Effect.Effect<ReplayReport, E | HistoryError, HistoryServices> =>
  Effect.gen(function* () {
    const { action, from, to, reasonCode } = yield* decodeQuery(query)
    const simulation = makeSimulation(ruleSet)

    const none = (): Record<Then, number> => ({ allow: 0, hold: 0, deny: 0 })
    const answers = { allow: none(), hold: none(), deny: none() }
    const totals = { calls: 0, changed: 0, contentsGone: 0, unsure: 0 }
    const rules = new Map(
      ruleSet.rules.map(({ name }) => [name, { rule: name, matched: 0, decided: 0, changed: 0, failed: 0 }])
    )
    const countOf = (name: string): Counting<RuleCount> => rules.get(name) as RuleCount

    const tally = (call: RecordedCall, was: Then, decided: Decided | undefined): ReplayedCall | undefined => {
      totals.calls++
      if (decided === undefined) return void totals.contentsGone++
      const { then: now, matched } = decided.verdict
      const decidedBy = decided.verdict.decidedBy.map(({ rule }) => rule.name)
      const unsure = doubtOf(call, ruleSet.rulesFor(call.actionName)) ?? null
      answers[was][now]++
      for (const { rule, failure } of decided.findings) if (failure !== undefined) countOf(rule.name).failed++
      for (const { rule } of matched) countOf(rule.name).matched++
      for (const name of decidedBy) countOf(name).decided++
      if (unsure) totals.unsure++
      if (was !== now) {
        totals.changed++
        for (const name of decidedBy) countOf(name).changed++
      } else if (!unsure) return undefined
      const { entry, actionName } = call
      const { id: entryId, occurredAt, targetType, targetId } = entry
      const principal = principalOf(entry)
      const summary = agentSummary(actionName)?.(factsOfRecord(call))?.slice(0, 200) ?? null
      return { entryId, occurredAt, actionName, principal, targetType, targetId, summary, was, now, decidedBy, unsure }
    }

    const isEarlier = ({ entry }: Sighting): boolean => entry.occurredAt < (from ?? "")
    const isReported = (call: Sighting): boolean => call.was !== "run" && !isEarlier(call) && isOf(action, call)
    const isLimited = (call: Sighting): boolean => ruleSet.rulesFor(call.actionName).some(({ limit }) => limit)

    // A limit also counts the calls of other actions, and those of the window before the period.
    const calls = readCalls(context, {
      reasonCode,
      actionName: ruleSet.rules.some(({ limit }) => limit) ? null : (action ?? null),
      from: from ? windowBefore(from, ruleSet.rules) : null,
      to: to ?? null,
      statuses: callStatuses,
      wanted: (call) => isReported(call) || isLimited(call),
      beside: (page) => undoneAt(page.filter(isLimited).map(({ entry }) => entry))
    })

    yield* Stream.runForEach(calls, ([group, undone]) => {
      const notable = group.flatMap((call) => {
        const decided = (isEarlier(call) ? simulation.recall : simulation.decide)(call, undone.get(call.entry.id))
        return (call.was !== "run" && isReported(call) && tally(call, call.was, decided ?? undefined)) || []
      })
      return listener(group.length, notable)
    })
    return { ...totals, answers, rules: [...rules.values()] }
  })
