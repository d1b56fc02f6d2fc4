import { Schema } from "effect"

export const maybe = <A, I>(schema: Schema.Schema<A, I>): Schema.optional<Schema.NullOr<Schema.Schema<A, I>>> =>
  Schema.optional(Schema.NullOr(schema))

export const Text = Schema.String
export const NullOrText = Schema.NullOr(Text)
export const Time = Text.annotations({ description: "RFC 3339 in UTC, with microseconds" })
export const maybeText = maybe(Text)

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
export type ActionKind = typeof ActionKind.Type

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
export type EntryStatus = typeof EntryStatus.Type

/** From lowest to highest. */
export const Risk = Schema.Literal("low", "medium", "high", "critical")
export type Risk = typeof Risk.Type

export const PrincipalType = Schema.Literal("user", "api_key", "agent", "workflow", "system")
export type PrincipalType = typeof PrincipalType.Type

export const Principal = Schema.Struct({ type: PrincipalType, id: Text }).annotations({ identifier: "Principal" })

export const PayloadReference = Schema.Struct({
  payloadKind: Text,
  storageRef: Text,
  schemaTag: maybeText,
  retentionPolicy: maybeText,
  subjects: maybe(Schema.Array(Text)),
  hash: maybeText,
  source: maybe(Schema.Struct({ hydrator: Text, key: Text }))
}).annotations({ identifier: "PayloadReference" })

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
