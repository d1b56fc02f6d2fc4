import { ApprovalPolicy, PayloadReference, PrincipalType, Risk, type Timestamp } from "@countersign/model"
import { Schema } from "effect"

export const ApprovalStatus = Schema.Literal("pending", "approved", "denied", "expired", "cancelled", "superseded")
export type ApprovalStatus = typeof ApprovalStatus.Type

/** Everything that an approval is bound to. All of it is checked again at use. */
export const Terms = Schema.Struct({
  organizationId: Schema.String,
  requestedByPrincipalType: PrincipalType,
  requestedByPrincipalId: Schema.String,
  deployment: Schema.String,
  actionName: Schema.String,
  actionVersion: Schema.String,
  capabilityId: Schema.String,
  capabilityVersion: Schema.String,
  toolName: Schema.String,
  targetType: Schema.String,
  targetId: Schema.String,
  fingerprint: Schema.String,
  risk: Risk,
  policy: ApprovalPolicy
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
  requestedAt: Schema.String,
  expiresAt: Schema.String,
  /** Shared by one principal's requests for one command, which `generation` counts from 1. */
  commandKey: Schema.String,
  generation: Schema.Int
})

export const Approval = Schema.Struct({
  ...Request.fields,
  /** An approval that has been used stays `approved`, and has `usedAt`. */
  status: ApprovalStatus,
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

const decision = { at: Schema.String, by: Schema.String, comment: Schema.NullOr(Schema.String) }

export const Event = Schema.Union(
  Schema.TaggedStruct("Requested", { request: Request }),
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
    case "Approved":
    case "Denied": {
      const status = event._tag === "Approved" ? "approved" : "denied"
      return { ...approval, status, decidedByPrincipalId: event.by, decidedAt: event.at, comment: event.comment }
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
