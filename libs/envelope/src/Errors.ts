import { Data, Either } from "effect"

/** The protocol's named errors, and `ScopeWidened`, which only a session that refuses widening gives. */
export type EnvelopeErrorReason =
  | "MissingSecret"
  | "MissingBinding"
  | "InvalidSignature"
  | "UnknownKind"
  | "UnauthorizedIssuer"
  | "AuthorityMismatch"
  | "TaskMismatch"
  | "WorkerMismatch"
  | "StaleGeneration"
  | "Replay"
  | "DuplicateID"
  | "DuplicateNonce"
  | "Expired"
  | "MissingFields"
  | "SessionBlocked"
  | "Conflict"
  | "NotControl"
  | "EmptyScope"
  | "ScopeWidened"

/** Its message never quotes an envelope, which may be anyone's text. */
export class EnvelopeError extends Data.TaggedError("EnvelopeError")<{
  readonly reason: EnvelopeErrorReason
  readonly message: string
}> {
  readonly code = "ENVELOPE_REFUSED"
}

export const refuse = (reason: EnvelopeErrorReason, message: string): Either.Either<never, EnvelopeError> =>
  Either.left(new EnvelopeError({ reason, message }))
