import { scopes } from "@countersign/access"
import type { Projection } from "@countersign/ledger"
import {
  AuthorizationDenied,
  type Caller,
  type DraftFields,
  type Entry,
  isReserved,
  principalOf,
  samePrincipal
} from "@countersign/model"
import { Schema, Struct } from "effect"

export const ReversalOutcome = Schema.Literal("full", "partial", "failed")
export type ReversalOutcome = typeof ReversalOutcome.Type

/** How far an action has been reversed. */
export interface Reversal {
  /** The id of the action's own entry. */
  readonly id: string
  readonly organizationId: string
  /** The furthest that any attempt got. */
  readonly outcome: ReversalOutcome
  /** The entry that recorded that attempt. */
  readonly reversedByActionId: string
  /** The provider that executed and attested it. Null when it rests on the word of whoever recorded it. */
  readonly attestedBy: string | null
  /** How many attempts have failed. */
  readonly failures: number
}

const Event = Schema.TaggedStruct("Recorded", {
  outcome: ReversalOutcome,
  attestedBy: Schema.NullOr(Schema.String),
  /** The claim of the call by which a provider ran it. */
  attemptActionId: Schema.NullOr(Schema.String),
  comment: Schema.NullOr(Schema.String)
})
export type Event = typeof Event.Type

export const reversals: Projection<Reversal, Event> = {
  kind: "reversal",
  table: "reversals",
  decode: Schema.decodeUnknownSync(Event),
  evolve: (reversal, { outcome, attestedBy }, { id, causationActionId, organizationId }) => {
    const failures = (reversal?.failures ?? 0) + (outcome === "failed" ? 1 : 0)
    // A failed attempt does not bring back what an earlier one undid.
    if (reversal?.outcome === "partial" && outcome === "failed") return { ...reversal, failures }
    return { id: causationActionId ?? "", organizationId, outcome, reversedByActionId: id, attestedBy, failures }
  },
  toRow: (reversal) => reversal
}

export const notReversible = (original: Entry, why: string): AuthorizationDenied =>
  new AuthorizationDenied({ reason: "NotReversible", message: `Entry ${original.id} cannot be reversed: ${why}.` })

export const alreadyReversed = ({ id, outcome, reversedByActionId }: Reversal): AuthorizationDenied =>
  new AuthorizationDenied({
    reason: "AlreadyReversed",
    message: `Entry ${id} has already had a ${outcome} reversal, recorded in entry ${reversedByActionId}.`
  })

/**
 * The caller needs one of these, if there are any, to record a reversal on its own word. A reversal on record keeps a
 * provider from running one, so an agent could otherwise make its own action stand for good.
 */
export const scopesToRecord = (
  { actor }: Caller,
  original: Entry
): ReadonlyArray<typeof scopes.operate | typeof scopes.recordOnBehalf> => {
  const ranThroughGate = original.event !== null
  if (ranThroughGate) return [scopes.operate]
  return samePrincipal(principalOf(original), principalOf(actor)) ? [] : [scopes.recordOnBehalf, scopes.operate]
}

/** Why no reversal of this entry can be recorded, or undefined when one can. */
export const unrecordable = (original: Entry, reversal: Reversal | undefined): AuthorizationDenied | undefined => {
  // An action whose outcome was unknown has no entry of success but the one that says that it happened.
  if (isReserved(original.actionName) && original.event?.outcome !== "happened")
    return notReversible(original, "it is one of the ledger's own")
  if (original.status !== "succeeded") return notReversible(original, `its status is ${original.status}, not succeeded`)
  if (original.actionKind === "read") return notReversible(original, "it is a read")
  return reversal?.outcome === "full" ? alreadyReversed(reversal) : undefined
}

/** The entry goes on the original's target, so that its timeline shows both. */
export const reversalFields = (
  original: Entry,
  event: Event
): Omit<DraftFields, "principalType" | "principalId"> & { event: Event } => {
  const compensates = original.mutationDetail?.reversalKind === "compensate"
  return {
    ...Struct.pick(original, "targetType", "targetId", "evaluatedRisk"),
    actionName: "countersign.reversal.recorded",
    actionKind: compensates ? "compensate" : "reverse",
    status: event.outcome === "failed" ? "failed" : compensates ? "compensated" : "reversed",
    summary: `Reversal of ${original.actionName}: ${event.outcome}`,
    causationActionId: original.id,
    event
  }
}
