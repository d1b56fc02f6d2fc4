import type { History } from "@countersign/ledger"
import {
  addDuration,
  type Draft,
  type DraftFields,
  type Entry,
  IdempotencyConflict,
  InProgress,
  OutcomeUnknown
} from "@countersign/model"
import { Either, Schema } from "effect"
import { commandFields, type Invocation } from "./Invocation.js"

export const commandScope = "countersign.command"

export const Event = Schema.Union(
  Schema.TaggedStruct("Started", { deadlineMillis: Schema.Number, reasonCode: Schema.optional(Schema.String) }),
  /** `omitted` says why the result was not kept. */
  Schema.TaggedStruct("Succeeded", { omitted: Schema.optional(Schema.Literal("too_large", "not_encodable")) }),
  Schema.TaggedStruct("Failed", {})
)
export type Event = typeof Event.Type

export const eventOf = (entry: Pick<Entry, "event">): Event => Schema.decodeUnknownSync(Event)(entry.event)

/** An earlier attempt at the same command. */
export interface Attempt {
  readonly claim: Entry
  readonly result: Entry | undefined
  readonly now: string
}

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
  "authorizationSource"
] as const

export const breakInContinuity = (claim: Draft, other: DraftFields): string | undefined =>
  continuous.find((field) => claim[field] !== (other[field] ?? null))

const conflict = (problem: string): Either.Either<never, IdempotencyConflict> =>
  Either.left(new IdempotencyConflict({ message: `This idempotencyKey was already used ${problem}.` }))

/** The attempt that an invocation repeats, or undefined when it is free to start. */
export const priorAttempt = (
  { entries, now }: History,
  invocation: Invocation
): Either.Either<Attempt | undefined, IdempotencyConflict> => {
  const [claim, result] = entries
  if (claim === undefined) return Either.right(undefined)
  if (claim.idempotencyFingerprint !== invocation.fingerprint) return conflict("for another command. Use a new key")
  const field = breakInContinuity(claim, commandFields(invocation))
  if (field !== undefined) return conflict(`under another ${field}`)
  const { approvalId } = invocation.control
  if (approvalId && approvalId !== claim.approvalId) return conflict("under another approvalId")
  return Either.right({ claim, result, now })
}

export const outcomeUnknown = (claim: Pick<Draft, "id" | "actionName">): OutcomeUnknown =>
  new OutcomeUnknown({
    entryId: claim.id,
    message:
      `${claim.actionName} was dispatched (entry ${claim.id}), and whether it took effect is not known. ` +
      "Do not send it again under another key: an operator has to find out what happened."
  })

/** What to tell a caller who repeats a command that has no result. */
export const unfinished = ({ claim, now }: Attempt): InProgress | OutcomeUnknown => {
  const started = eventOf(claim)
  const deadline = addDuration(claim.occurredAt, started._tag === "Started" ? started.deadlineMillis : 0)
  if (now >= deadline) return outcomeUnknown(claim)
  const message = `${claim.actionName} is still running. Repeat this call unchanged in a moment, to get its outcome.`
  return new InProgress({ entryId: claim.id, deadline, message })
}
