import { Schema } from "effect"
import { ApprovalPolicy, Narrowing, RulesRecord } from "./ApprovalShape.js"
import { NullOrText, PrincipalType, Risk, Text, Time } from "./EntryShape.js"

/** What people have given, and everything that it is bound to. */
export const StandingGrant = Schema.Struct({
  id: Text,
  organizationId: Text,
  /** The request whose votes gave it. */
  approvalId: Text,
  /** The entry that opened that request. */
  requestedActionId: Text,
  /** Whose calls it serves. */
  principalType: PrincipalType,
  principalId: Text,
  delegationId: NullOrText,
  deployment: Text,
  actionName: Text,
  actionVersion: Text,
  capabilityId: Text,
  capabilityVersion: Text,
  toolName: Text,
  targetType: Text,
  targetId: Text,
  /** The highest that it serves. */
  risk: Risk,
  policy: ApprovalPolicy,
  /** Why its request was held. */
  rules: Schema.NullOr(RulesRecord),
  only: Narrowing,
  /** Shared by one principal's calls of one action on one target. */
  targetKey: Text,
  /** Its request's. */
  commandKey: Text,
  /** The ids of the users who voted for it. */
  grantedBy: Schema.Array(Text),
  grantedAt: Time,
  expiresAt: Time,
  /** How many calls it may serve, besides the one that its request was for. */
  uses: Schema.Int
})
export type StandingGrant = typeof StandingGrant.Type

export const StandingStatus = Schema.Literal("active", "exhausted", "expired", "revoked", "superseded")

export const StandingApproval = Schema.Struct({
  ...StandingGrant.fields,
  status: StandingStatus,
  used: Schema.Int
}).annotations({ identifier: "StandingApproval" })
export type StandingApproval = typeof StandingApproval.Type
