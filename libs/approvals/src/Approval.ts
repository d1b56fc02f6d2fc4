import { ApprovalPolicy, PayloadReference, Principal, PrincipalType, Risk, type Timestamp } from "@countersign/model"
import { Schema } from "effect"

export const ApprovalStatus = Schema.Literal("pending", "approved", "denied", "expired", "cancelled", "superseded")
export type ApprovalStatus = typeof ApprovalStatus.Type

/** Everything that an approval is bound to. All of it is checked again at use. */
export const Terms = Schema.Struct({
  organizationId: Schema.String,
  requestedByPrincipalType: PrincipalType,
  requestedByPrincipalId: Schema.String,
  delegationId: Schema.NullOr(Schema.String),
  /** Whose authority the requester acts under, from the root down. */
  delegators: Schema.Array(Principal),
  deployment: Schema.String,
  actionName: Schema.String,
  actionVersion: Schema.String,
  capabilityId: Schema.String,
  capabilityVersion: Schema.String,
  toolName: Schema.String,
  targetType: Schema.String,
  targetId: Schema.String,
  /** Of the command, and for a guarded command of its target's state too. */
  fingerprint: Schema.String,
  risk: Risk,
  policy: ApprovalPolicy,
  /** Shared by one principal's requests for one command, whatever the policy, the risk or the target's state. */
  commandKey: Schema.String
})
export type Terms = typeof Terms.Type

const Request = Schema.Struct({
  ...Terms.fields,
  id: Schema.String,
  /** The entry that opened the request. */
  requestedActionId: Schema.String,
  /** The one user who may decide, if there is one. */
  assignee: Schema.NullOr(Schema.String),
  reasonCode: Schema.NullOr(Schema.String),
  /** Where the command's input is kept. */
  command: PayloadReference,
  /** For a guarded command, where the state of its target at the time of the request is kept. */
  targetState: Schema.NullOr(PayloadReference),
  requestedAt: Schema.String,
  expiresAt: Schema.String,
  /** Counts the requests under one `commandKey`, from 1. */
  generation: Schema.Int
})

const decision = { at: Schema.String, by: Schema.String, comment: Schema.NullOr(Schema.String) }

export const Approval = Schema.Struct({
  ...Request.fields,
  /** An approval that has been used stays `approved`, and has `usedAt`. */
  status: ApprovalStatus,
  /** In order. `by` is the id of a user. */
  votes: Schema.Array(Schema.Struct({ ...decision, vote: Schema.Literal("approve", "deny") })),
  /** Who cast the vote that settled it. `decidedAt` and `comment` are that vote's too. */
  decidedByPrincipalId: Schema.NullOr(Schema.String),
  decidedAt: Schema.NullOr(Schema.String),
  comment: Schema.NullOr(Schema.String),
  /** Whether an approver has let a denied command be requested again. */
  reopened: Schema.Boolean,
  usedAt: Schema.NullOr(Schema.String),
  /** The preflight entry of the command that used it. */
  usedByActionId: Schema.NullOr(Schema.String)
})
export type Approval = typeof Approval.Type

export const Event = Schema.Union(
  Schema.TaggedStruct("Requested", { request: Request }),
  /** A vote in favour that leaves the quorum unmet. */
  Schema.TaggedStruct("Voted", decision),
  Schema.TaggedStruct("Approved", decision),
  Schema.TaggedStruct("Denied", decision),
  Schema.TaggedStruct("Reopened", decision),
  Schema.TaggedStruct("Cancelled", { comment: decision.comment }),
  Schema.TaggedStruct("Expired", {}),
  Schema.TaggedStruct("Superseded", {}),
  Schema.TaggedStruct("Used", { at: Schema.String, actionId: Schema.String })
)
export type Event = typeof Event.Type

export const opened = (request: typeof Request.Type): Approval => ({
  ...request,
  status: "pending",
  votes: [],
  decidedByPrincipalId: null,
  decidedAt: null,
  comment: null,
  reopened: false,
  usedAt: null,
  usedByActionId: null
})

export const evolve = (approval: Approval | undefined, event: Event): Approval | undefined => {
  if (event._tag === "Requested") return opened(event.request)
  if (approval === undefined) return undefined
  switch (event._tag) {
    case "Voted":
    case "Approved":
    case "Denied": {
      const { _tag, at, by, comment } = event
      const votes = [...approval.votes, { at, by, comment, vote: _tag === "Denied" ? "deny" : "approve" } as const]
      if (_tag === "Voted") return { ...approval, votes }
      const status = _tag === "Approved" ? "approved" : "denied"
      return { ...approval, votes, status, decidedByPrincipalId: by, decidedAt: at, comment }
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
  }
}

/** Whether the record says that the approval could still lead to its command running. */
export const isOpen = (approval: Approval): boolean =>
  approval.status === "pending" || (approval.status === "approved" && approval.usedAt === null)

/** An approval expires by the clock, whether or not a worker has recorded it yet. */
export const asOf = (approval: Approval, now: Timestamp): Approval =>
  isOpen(approval) && now >= approval.expiresAt ? { ...approval, status: "expired" } : approval
