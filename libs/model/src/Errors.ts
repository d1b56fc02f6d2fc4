import { Schema } from "effect"

// A message says what went wrong and what to do next. It never quotes a command's input or result,
// because messages reach logs and spans.

/** The input is malformed or past a limit. `field` is its path; `index` is its place in a batch. */
export class InvalidInput extends Schema.TaggedError<InvalidInput>()("InvalidInput", {
  message: Schema.String,
  field: Schema.optional(Schema.String),
  index: Schema.optional(Schema.Int)
}) {
  readonly code = "INVALID_INPUT"
}

/** No such thing in the caller's organization. */
export class NotFound extends Schema.TaggedError<NotFound>()("NotFound", {
  message: Schema.String,
  /** `ResultNotKept`: the command has succeeded and will not run again. Only its result cannot be given. */
  reason: Schema.optional(Schema.Literal("ResultNotKept"))
}) {
  readonly code = "NOT_FOUND"
}

/** Why an approval does not authorize a command. */
export const ApprovalInvalidReason = Schema.Literal(
  "ApprovalNotFound",
  "ApprovalPending",
  "ApprovalDenied",
  "ApprovalExpired",
  "ApprovalCancelled",
  "ApprovalSuperseded",
  "ApprovalUsed",
  "PrincipalMismatch",
  "ActionMismatch",
  "TargetMismatch",
  "FingerprintMismatch",
  "RiskMismatch",
  "PolicyMismatch"
)
export type ApprovalInvalidReason = typeof ApprovalInvalidReason.Type

export class AuthorizationDenied extends Schema.TaggedError<AuthorizationDenied>()("AuthorizationDenied", {
  message: Schema.String,
  reason: Schema.Literal(
    "NoPrincipal",
    "MissingScope",
    "ActorTypeNotAllowed",
    "NotAUser",
    "OwnRequest",
    "AssignedToAnother",
    "NotEligible",
    "NotIndependent",
    "ConsoleOnly",
    "SignInTooOld",
    "AlreadyDecided",
    "NotRequester",
    "NotDenied",
    "NoLongerSelected",
    "NotReviewable",
    "StandingNotPermitted",
    "DelegationNotFound",
    "DelegationRevoked",
    "DelegationExpired",
    "DelegationExhausted",
    "NotDelegate",
    "ExceedsParent",
    "NotOnChain",
    "BoundToSession",
    "OutsideScope",
    "LegalHold",
    "KeepAtLeast",
    "AlreadyResolved",
    "NotReversible",
    "AlreadyReversed",
    "DeniedByRule",
    ...ApprovalInvalidReason.literals
  ),
  /** With the reason `DeniedByRule`: the rules that deny the call. */
  rules: Schema.optional(Schema.Array(Schema.String))
}) {
  readonly code = "AUTHORIZATION_DENIED"
}

/** A request has no credentials, or ones that are not valid. Nothing is recorded, since no one is known to have sent it. */
export class Unauthenticated extends Schema.TaggedError<Unauthenticated>()("Unauthenticated", {
  message: Schema.String
}) {
  readonly code = "AUTHORIZATION_DENIED"
}

/** The action's declaration does not allow it to run this way. The developer has to act, not the caller. */
export class ActionPolicyRequired extends Schema.TaggedError<ActionPolicyRequired>()("ActionPolicyRequired", {
  message: Schema.String,
  reason: Schema.Literal(
    "NotSelected",
    "ConditionalPolicy",
    "CreatedTarget",
    "InsideTransaction",
    "NotAdmitted",
    "WrongExecutor",
    "MetadataMismatch",
    "TargetChanged",
    "NotEnforced"
  )
}) {
  readonly code = "ACTION_POLICY_REQUIRED"
}

export class ConfirmationRequired extends Schema.TaggedError<ConfirmationRequired>()("ConfirmationRequired", {
  message: Schema.String
}) {
  readonly code = "CONFIRMATION_REQUIRED"
}

/** The command waits for a person. Repeat the same call once `approvalId` is approved. */
export class ApprovalRequired extends Schema.TaggedError<ApprovalRequired>()("ApprovalRequired", {
  message: Schema.String,
  approvalId: Schema.String,
  expiresAt: Schema.String,
  /** Whether this call opened the request, rather than finding it. */
  opened: Schema.Boolean,
  /** The rules that hold the call. Absent or empty where its action's own policy does. */
  rules: Schema.optional(Schema.Array(Schema.String))
}) {
  readonly code = "APPROVAL_REQUIRED"
}

/** A person said no. The same command cannot be requested again before `until`, unless an approver reopens it. */
export class ApprovalDenied extends Schema.TaggedError<ApprovalDenied>()("ApprovalDenied", {
  message: Schema.String,
  approvalId: Schema.String,
  comment: Schema.NullOr(Schema.String),
  until: Schema.String,
  /** The command that the approver offers in its place, and the request for that. Sent as it is, it can run. */
  offer: Schema.optional(Schema.Struct({ approvalId: Schema.String, input: Schema.Unknown }))
}) {
  readonly code = "APPROVAL_DENIED"
}

export class IdempotencyConflict extends Schema.TaggedError<IdempotencyConflict>()("IdempotencyConflict", {
  message: Schema.String,
  index: Schema.optional(Schema.Int)
}) {
  readonly code = "IDEMPOTENCY_CONFLICT"
}

/** The same command is running now. `entryId` is its claim. */
export class InProgress extends Schema.TaggedError<InProgress>()("InProgress", {
  message: Schema.String,
  entryId: Schema.String,
  deadline: Schema.String
}) {
  readonly code = "IN_PROGRESS"
}

/** The command may or may not have taken effect, and is not run again. `entryId` is its claim. */
export class OutcomeUnknown extends Schema.TaggedError<OutcomeUnknown>()("OutcomeUnknown", {
  message: Schema.String,
  entryId: Schema.String
}) {
  readonly code = "OUTCOME_UNKNOWN"
}

/** The caller's control session is blocked, or was never opened. It may read, and change nothing. */
export class SessionBlocked extends Schema.TaggedError<SessionBlocked>()("SessionBlocked", {
  message: Schema.String
}) {
  readonly code = "SESSION_BLOCKED"
}

/** A created command's claim was committed without its result. It is not run again. */
export class CreatedCommandReplayIncomplete extends Schema.TaggedError<CreatedCommandReplayIncomplete>()(
  "CreatedCommandReplayIncomplete",
  { message: Schema.String, entryId: Schema.String }
) {
  readonly code = "OUTCOME_UNKNOWN"
}

/** A created command's stored result is malformed or contradicts its claim. It is not run again. */
export class CreatedCommandReplayCorrupt extends Schema.TaggedError<CreatedCommandReplayCorrupt>()(
  "CreatedCommandReplayCorrupt",
  { message: Schema.String, entryId: Schema.String }
) {
  readonly code = "OUTCOME_UNKNOWN"
}

/**
 * The database could not do the work. After `Contention` nothing was written, and a new transaction may succeed.
 * After `ConnectionLost` a write may have been committed: retry it with the same idempotency key.
 */
export class Unavailable extends Schema.TaggedError<Unavailable>()("Unavailable", {
  message: Schema.String,
  reason: Schema.Literal(
    "Unreachable",
    "ConnectionLost",
    "Contention",
    "Transaction",
    "Schema",
    "Statement",
    "Sink",
    "File",
    "Key",
    "Log",
    "Unsealed",
    "RateLimited",
    "TooManyPending",
    "Upstream",
    "Rewound"
  ),
  retryAfterSeconds: Schema.optional(Schema.Int)
}) {
  readonly code = "UNAVAILABLE"
}

/** Every way in which Countersign itself turns a call down. */
export type Refusal = InstanceType<(typeof refusals)[number]>

const refusals = [
  InvalidInput,
  NotFound,
  AuthorizationDenied,
  Unauthenticated,
  ActionPolicyRequired,
  ConfirmationRequired,
  ApprovalRequired,
  ApprovalDenied,
  IdempotencyConflict,
  InProgress,
  OutcomeUnknown,
  SessionBlocked,
  CreatedCommandReplayIncomplete,
  CreatedCommandReplayCorrupt,
  Unavailable
] as const

export const isRefusal = (error: unknown): error is Refusal => refusals.some((refusal) => error instanceof refusal)

/**
 * The tool was admitted and ran, and its own code failed. `detail` is that failure's text, and `error` the value
 * itself, which a replay no longer has. Neither is in `message`, since they may hold personal data.
 */
export class ToolFailed extends Schema.TaggedError<ToolFailed>()("ToolFailed", {
  message: Schema.String,
  detail: Schema.String,
  error: Schema.Unknown,
  replayed: Schema.Boolean,
  /** Set when the command had been committed before its handler failed: the entry of that success. */
  entryId: Schema.optional(Schema.String)
}) {
  readonly code = "TOOL_FAILED"
}

/** A declaration contradicts itself or another. The message names each one and its remedy. */
export class InvalidConfig extends Schema.TaggedError<InvalidConfig>()("InvalidConfig", {
  message: Schema.String
}) {
  readonly code = "INVALID_INPUT"
}

/** An error as every transport reports it: its code, its message and its data, such as `approvalId`. */
export const errorJson = (
  failure: Readonly<{ _tag: string; code: string; message: string }>
): Readonly<{ code: string; message: string; [field: string]: unknown }> => {
  // A tool's own error value may hold anything, and `detail` is its text.
  const { _tag, error, ...data } = failure as typeof failure & { error?: unknown }
  return { ...data, code: failure.code, message: failure.message }
}

export const errorText = (error: unknown): string => {
  try {
    if (!(error instanceof Error)) return typeof error === "string" ? error : (JSON.stringify(error) ?? String(error))
    return error.message || (error instanceof AggregateError ? errorText(error.errors[0]) : error.name)
  } catch {
    return "an error that cannot be printed"
  }
}
