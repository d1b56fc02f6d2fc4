import { Schema } from "effect"
import { filter, maybe, maybeText, NullOrText, PayloadReference, PrincipalType, Risk, Text, Time } from "./Shared.js"

export const ActionKind = Schema.Literal(
  "read",
  "create",
  "update",
  "delete",
  "execute",
  "approve",
  "reject",
  "reverse",
  "compensate",
  "duplicate"
)

export const EntryStatus = Schema.Literal(
  "requested",
  "awaiting_approval",
  "approved",
  "denied",
  "succeeded",
  "failed",
  "reversed",
  "compensated",
  "expired",
  "cancelled",
  "superseded"
)

export const MutationDetail = Schema.Struct({
  commandInputRef: maybeText,
  commandResultRef: maybeText,
  reversalKind: maybe(Schema.Literal("none", "revert", "compensate", "domain_command")),
  reversalCommandId: maybeText,
  reversalCommandVersion: maybeText,
  reversalArgsRef: maybeText
})

export const SensitiveReadDetail = Schema.Struct({
  reasonCode: maybeText,
  disclosedFieldSet: maybe(Schema.Array(Text)),
  disclosureSummary: maybeText,
  decisionPolicy: maybeText
})

export const Entry = Schema.Struct({
  id: Text,
  occurredAt: Time,
  actionName: Text,
  actionVersion: Text,
  actionKind: ActionKind,
  status: EntryStatus,
  evaluatedRisk: Risk,
  reportedAt: Schema.NullOr(Time),
  summary: NullOrText,
  principalType: PrincipalType,
  principalId: Text,
  principalSubtype: NullOrText,
  actorType: NullOrText,
  callerType: NullOrText,
  sessionId: NullOrText,
  apiTokenId: NullOrText,
  internalRequest: Schema.Boolean,
  organizationId: Text,
  capabilityId: NullOrText,
  capabilityVersion: NullOrText,
  authorizationSource: NullOrText,
  approvalId: NullOrText,
  delegationId: NullOrText,
  delegatedByPrincipalType: Schema.NullOr(PrincipalType),
  delegatedByPrincipalId: NullOrText,
  targetType: Text,
  targetId: Text,
  routeOrToolName: NullOrText,
  correlationId: NullOrText,
  causationActionId: NullOrText,
  amendsActionId: NullOrText,
  workflowRunId: NullOrText,
  workflowStepId: NullOrText,
  traceId: NullOrText,
  idempotencyScope: NullOrText,
  idempotencyKey: NullOrText,
  idempotencyFingerprint: NullOrText,
  mutationDetail: Schema.NullOr(MutationDetail),
  sensitiveReadDetail: Schema.NullOr(SensitiveReadDetail),
  payloads: Schema.NullOr(Schema.Array(PayloadReference)),
  event: Schema.NullOr(Schema.Struct({ _tag: Text }, { key: Text, value: Schema.Unknown })),
  stream: NullOrText,
  streamVersion: Schema.NullOr(Schema.Int)
}).annotations({ identifier: "Entry" })
export type Entry = typeof Entry.Type

/** There is no organization: it is always the caller's. A parameter that is an array is repeated for each value. */
export const entryFilters = {
  actionName: filter,
  actionVersion: filter,
  actionKind: Schema.optional(Schema.Array(ActionKind)),
  status: Schema.optional(Schema.Array(EntryStatus)),
  evaluatedRisk: Schema.optional(Schema.Array(Risk)),
  principalType: Schema.optional(PrincipalType),
  principalId: filter,
  principalSubtype: filter,
  actorType: filter,
  callerType: filter,
  sessionId: filter,
  apiTokenId: filter,
  capabilityId: filter,
  capabilityVersion: filter,
  authorizationSource: filter,
  approvalId: filter,
  delegationId: filter,
  delegatedByPrincipalType: Schema.optional(PrincipalType),
  delegatedByPrincipalId: filter,
  targetType: filter,
  targetId: filter,
  routeOrToolName: filter,
  correlationId: filter,
  causationActionId: filter,
  amendsActionId: filter,
  workflowRunId: filter,
  workflowStepId: filter,
  traceId: filter,
  idempotencyScope: filter,
  idempotencyKey: filter,
  from: filter,
  to: filter
}
