import type { Timestamp } from "@countersign/model"
import { type Approval, ApprovalRequest, decisionFields as decision, voteFields } from "@countersign/model/shapes"
import { Schema } from "effect"

export { Approval, ApprovalStatus, ApprovalTerms as Terms } from "@countersign/model/shapes"

export const Event = Schema.Union(
  Schema.TaggedStruct("Requested", { request: ApprovalRequest }),
  /** A vote in favour that leaves the quorum unmet. */
  Schema.TaggedStruct("Voted", voteFields),
  Schema.TaggedStruct("Approved", { ...voteFields, standingId: Schema.optional(Schema.String) }),
  Schema.TaggedStruct("Denied", voteFields),
  Schema.TaggedStruct("Reopened", decision),
  Schema.TaggedStruct("Cancelled", { comment: decision.comment }),
  Schema.TaggedStruct("Expired", {}),
  Schema.TaggedStruct("Superseded", {}),
  Schema.TaggedStruct("Used", { at: Schema.String, actionId: Schema.String }),
  /** The command that used it left no effect, and the policy lets it be tried again. */
  Schema.TaggedStruct("Returned", { actionId: Schema.String })
)
export type Event = typeof Event.Type

export const opened = (request: typeof ApprovalRequest.Type): Approval => ({
  status: "pending",
  ...request,
  rules: request.rules ?? null,
  summary: request.summary ?? null,
  votes: [],
  decidedByPrincipalId: null,
  decidedAt: null,
  comment: null,
  reopened: false,
  usedAt: null,
  usedByActionId: null,
  standingId: null
})

export const evolve = (approval: Approval | undefined, event: Event): Approval | undefined => {
  if (event._tag === "Requested") return opened(event.request)
  if (approval === undefined) return undefined
  switch (event._tag) {
    case "Voted":
    case "Approved":
    case "Denied": {
      const { _tag, standingId, ...vote } = { standingId: null, ...event }
      const { at, by, comment } = vote
      const votes = [...approval.votes, { vote: _tag === "Denied" ? "deny" : "approve", ...vote } as const]
      if (_tag === "Voted") return { ...approval, votes }
      const status = _tag === "Approved" ? "approved" : "denied"
      return {
        ...approval,
        votes,
        status,
        decidedByPrincipalId: by,
        decidedAt: at,
        comment,
        standingId: standingId ?? null
      }
    }
    case "Reopened":
      return { ...approval, reopened: true }
    case "Cancelled":
      return { ...approval, status: "cancelled" }
    case "Expired":
      return { ...approval, status: "expired" }
    case "Superseded":
      return { ...approval, status: "superseded" }
    case "Used":
      return { ...approval, usedAt: event.at, usedByActionId: event.actionId }
    case "Returned":
      return { ...approval, usedAt: null, usedByActionId: null }
  }
}

/** Whether the record says that the approval could still lead to its command running. */
export const isOpen = (approval: Approval): boolean =>
  approval.status === "pending" || (approval.status === "approved" && approval.usedAt === null)

/** An approval expires by the clock, whether or not a worker has recorded it yet. */
export const asOf = (approval: Approval, now: Timestamp): Approval =>
  isOpen(approval) && now >= approval.expiresAt ? { ...approval, status: "expired" } : approval
