import type { History, Projection } from "@countersign/ledger"
import {
  addDuration,
  type Draft,
  type DraftFields,
  type Entry,
  IdempotencyConflict,
  InProgress,
  OutcomeUnknown,
  type Timestamp
} from "@countersign/model"
import { Either, Schema } from "effect"
import { commandFields, type Invocation } from "./Invocation.js"

export const commandScope = "countersign.command"

export const Event = Schema.Union(
  /** `external` marks an effect that a rollback would not undo. */
  Schema.TaggedStruct("Started", {
    deadlineMillis: Schema.Number,
    external: Schema.Boolean,
    reasonCode: Schema.optional(Schema.String)
  }),
  /** `omitted` says why the result was not kept whole. */
  Schema.TaggedStruct("Succeeded", {
    omitted: Schema.optional(Schema.Literal("too_large", "not_encodable", "secret"))
  }),
  Schema.TaggedStruct("Failed", { noEffect: Schema.optional(Schema.Literal(true)) }),
  Schema.TaggedStruct("MarkedUnknown", {}),
  Schema.TaggedStruct("Resolved", { outcome: Schema.Literal("happened", "did_not_happen"), reason: Schema.String })
)
export type Event = typeof Event.Type

const decodeEvent = Schema.decodeUnknownSync(Event)

export const eventOf = (entry: Pick<Entry, "event">): Event => decodeEvent(entry.event)

export interface Dispatch {
  readonly entryId: string
  readonly deadlineMillis: number
  readonly marked: boolean
}

/** The outside effects that have no outcome yet. */
export const dispatches: Projection<Dispatch, Event> = {
  kind: "command",
  table: "dispatches",
  decode: decodeEvent,
  evolve: (open, event, entry) => {
    if (event._tag === "Started")
      return event.external ? { entryId: entry.id, deadlineMillis: event.deadlineMillis, marked: false } : undefined
    // A late result of an earlier attempt says nothing about this one.
    if (entry.causationActionId !== open?.entryId) return open
    return event._tag === "MarkedUnknown" ? { ...open, marked: true } : undefined
  },
  toRow: (dispatch) => dispatch
}

/** One attempt at a command. */
export interface Attempt {
  readonly claim: Entry
  readonly result: Entry | undefined
  /** What an operator found, while there was no result. */
  readonly resolution: Entry | undefined
  /** Whether its outcome is on record as unknown, which can be before its deadline. */
  readonly marked: boolean
  readonly now: string
}

/** It decodes nothing, so that a damaged result is still found, and refused by whoever would replay it. */
export const latestAttempt = ({ entries, now }: History): Attempt | undefined => {
  const tagOf = (entry: Entry): string | undefined => entry.event?._tag
  const at = Math.max(
    0,
    entries.findLastIndex((entry) => tagOf(entry) === "Started")
  )
  const [claim, ...later] = entries.slice(at)
  const own = later.filter(({ causationActionId }) => !entries.slice(0, at).some(({ id }) => id === causationActionId))
  const result = own.find((entry) => tagOf(entry) !== "MarkedUnknown" && tagOf(entry) !== "Resolved")
  const marked = own.some((entry) => tagOf(entry) === "MarkedUnknown")
  return claim && { claim, result, marked, resolution: own.find((entry) => tagOf(entry) === "Resolved"), now }
}

/** The handler's own word beats an operator's: a result that arrives late still counts. */
const leftNoEffect = ({ result, resolution }: Attempt): boolean =>
  result === undefined ? resolution?.event?.outcome === "did_not_happen" : result.event?.noEffect === true

export const deadlineOf = (claim: Entry): Timestamp =>
  addDuration(claim.occurredAt, Number(claim.event?.deadlineMillis ?? 0))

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

const conflict = (problem: string): Either.Either<never, IdempotencyConflict> =>
  Either.left(new IdempotencyConflict({ message: `This idempotencyKey was already used ${problem}.` }))

/** The attempt that an invocation repeats, or undefined when it is free to start. */
export const priorAttempt = (
  history: History,
  invocation: Invocation
): Either.Either<Attempt | undefined, IdempotencyConflict> => {
  const attempt = latestAttempt(history)
  if (attempt === undefined) return Either.right(undefined)
  const { claim } = attempt
  if (claim.idempotencyFingerprint !== invocation.fingerprint) return conflict("for another command. Use a new key")
  if (leftNoEffect(attempt)) return Either.right(undefined)
  const field = breakInContinuity(claim, commandFields(invocation))
  if (field !== undefined) return conflict(`under another ${field}`)
  const { approvalId } = invocation.control
  if (approvalId && approvalId !== claim.approvalId) return conflict("under another approvalId")
  return Either.right(attempt)
}

export const outcomeUnknown = (claim: Pick<Draft, "id" | "actionName">): OutcomeUnknown =>
  new OutcomeUnknown({
    entryId: claim.id,
    message:
      `${claim.actionName} was dispatched (entry ${claim.id}), and whether it took effect is not known. ` +
      "Do not send it again under another key: an operator has to find out what happened, and resolve it."
  })

/** What to tell a caller who repeats a command that has no result. */
export const unfinished = ({ claim, marked, now }: Attempt): InProgress | OutcomeUnknown => {
  const deadline = deadlineOf(claim)
  if (marked || now >= deadline) return outcomeUnknown(claim)
  const message = `${claim.actionName} is still running. Repeat this call unchanged in a moment, to get its outcome.`
  return new InProgress({ entryId: claim.id, deadline, message })
}
