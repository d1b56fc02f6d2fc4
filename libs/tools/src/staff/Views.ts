import { DelegationStatus, Link } from "@countersign/access"
import {
  ActionKind,
  type Entry,
  EntryStatus,
  MutationDetail,
  type Page,
  PayloadReference,
  PrincipalType,
  Risk,
  SensitiveReadDetail
} from "@countersign/model"
import { Schema } from "effect"

const Text = Schema.String
const MaybeText = Schema.NullOr(Text)

export const EntryView: Schema.Schema<Entry> = Schema.Struct({
  id: Text,
  occurredAt: Text,
  actionName: Text,
  actionVersion: Text,
  actionKind: ActionKind,
  status: EntryStatus,
  evaluatedRisk: Risk,
  reportedAt: MaybeText,
  summary: MaybeText,
  principalType: PrincipalType,
  principalId: Text,
  principalSubtype: MaybeText,
  actorType: MaybeText,
  callerType: MaybeText,
  sessionId: MaybeText,
  apiTokenId: MaybeText,
  internalRequest: Schema.Boolean,
  organizationId: Text,
  capabilityId: MaybeText,
  capabilityVersion: MaybeText,
  authorizationSource: MaybeText,
  approvalId: MaybeText,
  delegationId: MaybeText,
  delegatedByPrincipalType: Schema.NullOr(PrincipalType),
  delegatedByPrincipalId: MaybeText,
  targetType: Text,
  targetId: Text,
  routeOrToolName: MaybeText,
  correlationId: MaybeText,
  causationActionId: MaybeText,
  amendsActionId: MaybeText,
  workflowRunId: MaybeText,
  workflowStepId: MaybeText,
  traceId: MaybeText,
  idempotencyScope: MaybeText,
  idempotencyKey: MaybeText,
  idempotencyFingerprint: MaybeText,
  mutationDetail: Schema.NullOr(MutationDetail),
  sensitiveReadDetail: Schema.NullOr(SensitiveReadDetail),
  payloads: Schema.NullOr(Schema.Array(PayloadReference)),
  event: Schema.NullOr(Schema.Struct({ _tag: Text }, { key: Text, value: Schema.Any })),
  stream: MaybeText,
  streamVersion: Schema.NullOr(Schema.Int)
})

export const DelegationView = Schema.Struct({ ...Link.fields, status: DelegationStatus })

export const pageOf = <A>(row: Schema.Schema<A>): Schema.Schema<Page<A>> =>
  Schema.Struct({ data: Schema.Array(row), nextCursor: MaybeText })
