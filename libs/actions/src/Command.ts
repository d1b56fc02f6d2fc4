// A command's stream, and what its history says.
import type { History, Projection } from "@countersign/ledger"
import {
  addDuration,
  type Author,
  type Draft,
  type DraftFields,
  type Entry,
  InProgress,
  OutcomeUnknown,
  SelectedAction,
  type Timestamp
} from "@countersign/model"
import { RulesRecord } from "@countersign/model/shapes"
import { Schema, Struct } from "effect"

export const commandScope = "countersign.command"

/** The `authorizationSource` of an outcome that no handler of ours has seen. */
export const callerReport = "countersign.caller_report"

/** What a claim took of one limit, and at which version of its stream. */
const LimitUse = Schema.Struct({ id: Schema.String, version: Schema.Int, amount: Schema.String })
export type LimitUse = typeof LimitUse.Type

export const Event = Schema.Union(
  /** A claim. It holds all that its outcome's entry needs, so that any process can finish it. */
  Schema.TaggedStruct("Started", {
    deadlineMillis: Schema.Number,
    /** A rollback would not undo its effect, so without an outcome an operator has to find out what happened. */
    external: Schema.Boolean,
    reasonCode: Schema.optional(Schema.String),
    /** Its action has secret fields. */
    secrets: Schema.optional(Schema.Literal(true)),
    reversal: Schema.optional(SelectedAction.fields.reversal),
    sensitive: Schema.optional(SelectedAction.fields.sensitive),
    rules: Schema.optional(RulesRecord),
    /** The standing approval that it ran under. Its `approvalId` is then the request that gave that. */
    standingId: Schema.optional(Schema.String),
    limits: Schema.optional(Schema.Array(LimitUse)),
    /** It stands in for this claim, which a failover or a restore has lost. */
    recovers: Schema.optional(Schema.String),
    /** Its caller runs it, and reports the outcome. */
    remote: Schema.optional(
      Schema.Struct({
        maxDeadlineMillis: Schema.Number,
        attempt: Schema.optional(Schema.String),
        mayNotReport: Schema.optional(Schema.Literal(true))
      })
    )
  }),
  /** The claim's new deadline, counted from its start. */
  Schema.TaggedStruct("Extended", { deadlineMillis: Schema.Number }),
  /** `omitted` says why the result was not kept whole. */
  Schema.TaggedStruct("Succeeded", {
    omitted: Schema.optional(Schema.Literal("too_large", "not_encodable", "secret"))
  }),
  Schema.TaggedStruct("Failed", { noEffect: Schema.optional(Schema.Literal(true)) }),
  /** With `ran`, only how it ended is unknown, and that is nothing for an operator. */
  Schema.TaggedStruct("MarkedUnknown", { ran: Schema.optional(Schema.Literal(true)) }),
  Schema.TaggedStruct("Resolved", { outcome: Schema.Literal("happened", "did_not_happen"), reason: Schema.String }),
  /** No part of a command here: another ledger ran one under this key, so none may start. */
  Schema.TaggedStruct("KeyImported", { source: Schema.String, actionName: Schema.String })
)
export type Event = typeof Event.Type
export type Started = Extract<Event, { _tag: "Started" }>

const decodeEvent = Schema.decodeUnknownSync(Event)

export const eventOf = (entry: Pick<Entry, "event">): Event => decodeEvent(entry.event)

export interface OpenClaim {
  readonly entryId: string
  readonly deadlineMillis: number
  readonly marked: boolean
}

/** The claims of outside effects that have no outcome yet. */
export const openClaims: Projection<OpenClaim, Event> = {
  kind: "command",
  table: "dispatches",
  decode: decodeEvent,
  evolve: (open, event, entry) => {
    if (event._tag === "Started")
      return event.external ? { entryId: entry.id, deadlineMillis: event.deadlineMillis, marked: false } : undefined
    if (event._tag === "KeyImported") return open
    // A late result of an earlier claim says nothing about this one.
    if (entry.causationActionId !== open?.entryId) return open
    if (event._tag === "Extended") return { ...open, deadlineMillis: event.deadlineMillis }
    return event._tag === "MarkedUnknown" && !event.ran ? { ...open, marked: true } : undefined
  },
  toRow: (claim) => claim
}

/** A command, as far as its latest claim has got. */
export interface Command {
  readonly claim: Entry
  /** The success or the failure that its handler came to, unless an operator has since overruled it. */
  readonly result: Entry | undefined
  /** What an operator found. It counts only while there is no result. */
  readonly resolution: Entry | undefined
  /** The entry that records its outcome as unknown, which can come before its deadline. */
  readonly marked: Entry | undefined
  /** The entry that gives its deadline: the claim, or its last extension. */
  readonly timing: Entry
  readonly now: Timestamp
}

const noResults = ["MarkedUnknown", "Resolved", "Extended"] as const

export const isImportedKey = ({ event }: Entry): boolean => event?._tag === "KeyImported"

/** It decodes nothing, so that a damaged result is still found, and refused by whoever would replay it. */
export const commandOf = ({ entries: all, now }: History): Command | undefined => {
  const entries = all.filter((entry) => !isImportedKey(entry))
  const is = (tag: Event["_tag"]) => (entry: Entry) => entry.event?._tag === tag
  const at = Math.max(0, entries.findLastIndex(is("Started")))
  const [claim, ...later] = entries.slice(at)
  if (claim === undefined) return undefined
  const own = later.filter(({ causationActionId }) => !entries.slice(0, at).some(({ id }) => id === causationActionId))
  const resolvedAt = own.findIndex(is("Resolved"))
  // The later word counts: an operator overrules a failure, and a result that comes late overrules the operator.
  const result = own.slice(resolvedAt + 1).find((entry) => !noResults.some((tag) => is(tag)(entry)))
  const timing = own.findLast(is("Extended")) ?? claim
  return { claim, result, resolution: own[resolvedAt], marked: own.find(is("MarkedUnknown")), timing, now }
}

/** Whether a result or a resolution says that nothing happened. */
export const leftNoEffectAt = ({ event }: Entry): boolean =>
  event?.noEffect === true || event?.outcome === "did_not_happen"

/** Whether it may be claimed again. */
export const leftNoEffect = ({ result, resolution }: Command): boolean => {
  const lastWord = result ?? resolution
  return lastWord !== undefined && leftNoEffectAt(lastWord)
}

export const mayStartAgain = (history: History): boolean => {
  const command = commandOf(history)
  return command === undefined || leftNoEffect(command)
}

export const deadlineOf = ({ claim, timing }: Pick<Command, "claim" | "timing">): Timestamp =>
  addDuration(claim.occurredAt, Number(timing.event?.deadlineMillis ?? 0))

/** Whether a claim that has no result has ceased to be expected to get one. */
export const isOverdue = (command: Command): boolean =>
  command.marked !== undefined || command.now >= deadlineOf(command)

const remoteOf = ({ event }: Entry): Started["remote"] => (event as Partial<Started> | null)?.remote

export const attemptOf = (claim: Entry): string | undefined => remoteOf(claim)?.attempt

export const mayGoUnreported = (claim: Entry): boolean => remoteOf(claim)?.mayNotReport === true

/** Its caller said that it may never report, and so far nothing is known of it. */
export const isUnreported = ({ claim, result, resolution, marked }: Command): boolean =>
  mayGoUnreported(claim) && !result && !resolution && marked?.authorizationSource !== callerReport

/** A replay hands over an earlier result, so it must come from the same principal under the same authority. */
const continuous = [
  "principalType",
  "principalId",
  "principalSubtype",
  "actorType",
  "callerType",
  "apiTokenId",
  "organizationId",
  "workflowRunId",
  "workflowStepId",
  "capabilityId",
  "capabilityVersion",
  "authorizationSource",
  "delegationId"
] as const

export const breakInContinuity = (claim: Draft, other: DraftFields): string | undefined =>
  continuous.find((field) => claim[field] !== (other[field] ?? null))

/** The fields of an entry that says something of a claim, and is not its outcome. */
export const aboutClaim = (claim: Draft): Pick<DraftFields, "targetType" | "targetId"> & Partial<DraftFields> => ({
  ...Struct.pick(claim, "targetType", "targetId", "evaluatedRisk", "approvalId", "routeOrToolName", "correlationId"),
  actionKind: "update",
  causationActionId: claim.id
})

export const unknownActionName = "countersign.command.outcome_unknown"

type Note = DraftFields & { readonly event: Event }

/** `why` follows the action's name in a sentence. */
export const markedUnknown = (claim: Draft, author: Author, why: string): Note => ({
  ...aboutClaim(claim),
  ...author,
  actionName: unknownActionName,
  status: "expired",
  summary: `${claim.actionName} ${why}, and its outcome is unknown`,
  event: { _tag: "MarkedUnknown" }
})

export const resolved = (
  claim: Draft,
  author: Author,
  { outcome, reason }: Omit<Extract<Event, { _tag: "Resolved" }>, "_tag">
): Note => ({
  ...aboutClaim(claim),
  ...author,
  actionName: "countersign.command.resolved",
  status: outcome === "happened" ? "succeeded" : "failed",
  summary: `${claim.actionName} ${outcome.replaceAll("_", " ")}`,
  event: { _tag: "Resolved", outcome, reason }
})

export const outcomeUnknown = (claim: Pick<Draft, "id" | "actionName">): OutcomeUnknown =>
  new OutcomeUnknown({
    entryId: claim.id,
    message:
      `${claim.actionName} was started (entry ${claim.id}), and whether it took effect is not known. ` +
      "Do not send it again under another key: an operator has to find out what happened, and resolve it."
  })

/** What to tell a caller who repeats a command that has no result. */
export const unfinished = (command: Command): InProgress | OutcomeUnknown => {
  const { claim } = command
  if (isOverdue(command)) return outcomeUnknown(claim)
  const message = `${claim.actionName} is still running. Repeat this call unchanged in a moment, to get its outcome.`
  return new InProgress({ entryId: claim.id, deadline: deadlineOf(command), message })
}
