// What `countersign` and `countersign/promises` both export.
export type {
  Delegation,
  DelegationQuery,
  DelegationStatus,
  GrantInput,
  JwtOptions,
  OpenIdGrant,
  OpenIdOptions,
  Operation,
  RevokeInput,
  Token,
  TokenInput,
  TokenQuery
} from "@countersign/access"
export type {
  ActionDeclaration,
  Admission,
  CallError,
  Causation,
  Control,
  FailureOutcome,
  DryRun,
  EntrySummary,
  Explanation,
  PolicyDeclaration,
  ResolveInput,
  UnresolvedAction,
  UnresolvedQuery,
  Tool,
  ToolResult
} from "@countersign/actions"
export type {
  Approval,
  ApprovalQuery,
  ApprovalCallInput,
  ApprovalRequestInput,
  ApprovalStatus,
  ApprovalValidation,
  ApprovalValidationInput,
  ApproveInput,
  CancelInput,
  DecisionInput,
  Offer,
  OfferInput,
  Review,
  ReviewInput,
  RequestSummary,
  RevokeStandingInput,
  StandingApproval,
  StandingQuery,
  SummariesInput,
  WaitOptions
} from "@countersign/approvals"
export type {
  Attestation,
  Created,
  CreatedCommand,
  CreatedResult,
  Evaluation,
  Reversal,
  ReversalInput,
  ReversalOutcome,
  ReversalRequest
} from "@countersign/commands"
export { EnvelopeError } from "@countersign/envelope"
export {
  type Checkpoint,
  type ConsumeOptions,
  csvFile,
  type Exporter,
  type ExporterStatus,
  functionSink,
  jsonLinesFile,
  otlpSink,
  s3Sink,
  webhookSink,
  type Sink
} from "@countersign/export"
export type { SearchPage, SearchQuery } from "@countersign/export"
export type {
  EmailConfig,
  Job,
  JobQuery,
  Notification,
  RetryInput,
  WorkerConfig,
  WorkerReport
} from "@countersign/jobs"
export {
  type Appended,
  type AppendOptions,
  type Attachment,
  cursorOf,
  type Difference,
  type EntryFilter,
  type EntryQuery,
  type TailOptions,
  type TimelineQuery
} from "@countersign/ledger"
export {
  type ActionKind,
  ActionPolicyRequired,
  type Actor,
  ApprovalDenied,
  type ApprovalInvalidReason,
  ApprovalRequired,
  AuthorizationDenied,
  ConfirmationRequired,
  CreatedCommandReplayCorrupt,
  CreatedCommandReplayIncomplete,
  type Entry,
  type EntryStatus,
  IdempotencyConflict,
  InProgress,
  InvalidConfig,
  InvalidInput,
  isRefusal,
  type Json,
  NotFound,
  OutcomeUnknown,
  type Page,
  type PayloadReference,
  type Principal,
  type PrincipalType,
  type Refusal,
  type RequestContext,
  type Risk,
  type SelectedAction,
  SessionBlocked,
  ToolFailed,
  Unauthenticated,
  Unavailable
} from "@countersign/model"
export type { BucketCredentials, BucketOptions } from "@countersign/outbound"
export type {
  EraseInput,
  Erasure,
  HoldInput,
  Hydrator,
  KeyedFingerprints,
  KeyingOptions,
  LegalHold,
  PayloadContents,
  ReadPayloadsInput,
  RedactInput,
  Redaction,
  RetentionPolicies,
  Rotation
} from "@countersign/payloads"
export { type Bundle, type ConsistencyProof, NotProved } from "@countersign/proof"
export type { BundleQuery, ConsistencyQuery, Verification, VerifyOptions } from "@countersign/sealing"
export type {
  Correction,
  CorrectionInput,
  FetchQuery,
  IssuedEnvelope,
  ListedSession,
  Received,
  SessionQuery,
  SessionRecord
} from "@countersign/sessions"
export type { DatabaseOptions, Migrated, Queryable } from "@countersign/sql"
export { type CountersignConfig, defineConfig } from "./Config.js"
export type { CountersignOptions } from "./Layers.js"
export type { UpstreamConfig, UpstreamToolConfig } from "@countersign/tools"
export type { ServeConfig } from "./ServeConfig.js"
export type { RulesData } from "@countersign/rules"
export type { SlackConfig } from "@countersign/slack"
