// Decides one recorded call again, with limits as the calls before it left them.
import { Callers, LedgerStore } from "@countersign/ledger"
import {
  addDuration,
  type Entry,
  isUuid,
  type Json,
  NotFound,
  type RequestContext,
  type RulesRecord,
  type SelectedAction,
  type Timestamp
} from "@countersign/model"
import { whyNotWhole } from "@countersign/payloads"
import type { RuleSet, Then } from "@countersign/rules"
import { Effect, Stream } from "effect"
import { undoneAt } from "./Lookups.js"
import { type HistoryError, type HistoryServices, readCalls } from "./Reading.js"
import {
  callStatuses,
  type Doubt,
  doubtOf,
  inputOf,
  type RecordedCall,
  type Sighting,
  sightingOf
} from "./RecordedCall.js"
import { type Decided, makeSimulation, windowBefore } from "./Simulation.js"

export interface RecordedExplanation extends Decided {
  readonly input: Json
  /** The action's default. */
  readonly approval: SelectedAction["approval"]
  /** What happened at the time. */
  readonly recorded: Readonly<{
    entryId: string
    actionName: string
    occurredAt: Timestamp
    was: Then
    rules: RulesRecord | null
  }>
  readonly unsure: Doubt | null
}

/** From an outcome to its claim, and from that to its request. */
const mostSteps = 3

/** The call that an entry or a request is about. */
const findCall = (id: string, organizationId: string): Effect.Effect<Sighting, HistoryError | NotFound, LedgerStore> =>
  Effect.gen(function* () {
    const ledger = yield* LedgerStore
    let entry: Entry | undefined = isUuid(id)
      ? yield* ledger.get(id, { organizationId })
      : (yield* ledger.list({ organizationId, approvalId: id, order: "asc", limit: 1 })).data[0]
    for (let step = 0; entry && step < mostSteps; step++) {
      const call = sightingOf(entry)
      if (call && call.was !== "run") return call
      const cause: string | null = entry.causationActionId
      entry = cause && isUuid(cause) ? yield* ledger.get(cause, { organizationId }) : undefined
    }
    return yield* new NotFound({ message: `${id} is not the id of a request, or of an entry about a call.` })
  })

export const explainRecorded = (
  context: RequestContext,
  ruleSet: RuleSet,
  { id, reasonCode }: Readonly<Record<"id" | "reasonCode", string>>
): Effect.Effect<RecordedExplanation, HistoryError | NotFound, HistoryServices | Callers | LedgerStore> =>
  Effect.gen(function* () {
    const { actor } = yield* (yield* Callers).admit(context)
    const { entry, actionName } = yield* findCall(id, actor.organizationId)
    const limits = ruleSet.rulesFor(actionName).filter(({ limit }) => limit)
    const counts = (call: Sighting): boolean =>
      call.ran &&
      call.entry.occurredAt < entry.occurredAt &&
      ruleSet.rulesFor(call.actionName).some((rule) => limits.some(({ name }) => name === rule.name))

    const simulation = makeSimulation(ruleSet)
    const calls = readCalls(context, {
      reasonCode,
      actionName: limits.length > 0 ? null : actionName,
      from: windowBefore(entry.occurredAt, limits),
      to: addDuration(entry.occurredAt, 1),
      statuses: callStatuses,
      wanted: (call) => call.entry.id === entry.id || counts(call),
      beside: (page) => undoneAt(page.map((call) => call.entry))
    })
    const found = yield* Stream.runFold(calls, undefined as RecordedCall | undefined, (wanted, [group, undone]) => {
      for (const call of group) if (counts(call)) simulation.recall(call, undone.get(call.entry.id))
      return wanted ?? group.find((call) => call.entry.id === entry.id)
    })
    if (found === undefined) return yield* new NotFound({ message: `No deployment has published ${actionName}.` })

    const decided = simulation.decide(found)
    if (decided === undefined) {
      const why = whyNotWhole[found.contents._tag as keyof typeof whyNotWhole]
      return yield* new NotFound({ message: `The input of entry ${entry.id} ${why}.` })
    }
    const { id: entryId, occurredAt } = entry
    return {
      ...decided,
      input: inputOf(found) ?? null,
      approval: found.action.approval,
      recorded: { entryId, actionName, occurredAt, was: found.was as Then, rules: found.rules ?? null },
      unsure: doubtOf(found, ruleSet.rulesFor(actionName)) ?? null
    }
  })
