import { Either } from "effect"
import { type Envelope, scopeOf } from "./Envelope.js"
import { EnvelopeError, type EnvelopeErrorReason } from "./Errors.js"
import { cloneScope, equalScope, type Scope, widens } from "./Scope.js"
import { remembered, type SessionState } from "./SessionState.js"
import type { Authentic } from "./Signature.js"
import type { Step } from "./Stores.js"

/** What became of an input. Act on `status`. */
export interface Decision {
  readonly status: "applied" | "duplicate" | "rejected" | "blocked"
  readonly trust: "control" | "untrusted"
  /** Null for `applied` and `duplicate`. */
  readonly error: EnvelopeError | null
  /** Null unless the signature was good, as is `sequence`. */
  readonly envelopeId: string | null
  readonly sequence: bigint | null
  /** The instruction, and null unless it was applied just now. */
  readonly body: string | null
  /** Whether it was applied and lifted a limit that was in force. */
  readonly widened: boolean
  /** This and the members below are the session's, after the decision. */
  readonly state: "active" | "blocked"
  readonly blockReason: string | null
  readonly scope: Scope | null
  readonly lastSequence: bigint
}

export interface Policy {
  readonly policyAuthority: string
  readonly allowedIssuerRoles: ReadonlyArray<string>
  /** In seconds. */
  readonly maxClockSkew: number
  readonly expectedIssuerSession: string | null
  readonly refuseWidening: boolean
}

type State = Readonly<SessionState>

const unchanged = (state: State, envelope: Envelope | null, error: EnvelopeError | null): Decision => ({
  status: "rejected",
  trust: "untrusted",
  error,
  envelopeId: envelope?.id ?? null,
  sequence: envelope?.sequence ?? null,
  body: null,
  widened: false,
  state: state.blockReason === null ? "active" : "blocked",
  blockReason: state.blockReason,
  scope: cloneScope(state.scope),
  lastSequence: state.lastSequence
})

const reject = (state: State, envelope: Envelope, reason: EnvelopeErrorReason, message: string): Step<Decision> => ({
  result: unchanged(state, envelope, new EnvelopeError({ reason, message }))
})

/** Only rejects if `digest` is null, for an envelope that may not block, or if the envelope has blocked before. */
const block = (
  state: State,
  envelope: Envelope,
  digest: string | null,
  reason: EnvelopeErrorReason,
  blockReason: string
): Step<Decision> => {
  const rejected = reject(state, envelope, reason, blockReason)
  if (digest === null || state.blockers.has(digest)) return rejected
  return {
    result: { ...rejected.result, status: "blocked", state: "blocked", blockReason },
    event: { _tag: "Blocked", blockReason, digest }
  }
}

/**
 * Go records an id without its content, so for those ids this checks all that the state can tell. It passes every
 * honest redelivery, and nothing that could otherwise have applied, since that needs a higher sequence.
 */
const fitsHistory = (state: State, envelope: Envelope): boolean =>
  envelope.id === state.lastAppliedId
    ? envelope.sequence === state.lastSequence &&
      state.seenNonces.has(envelope.nonce) &&
      equalScope(scopeOf(envelope), state.scope)
    : envelope.sequence < state.lastSequence &&
      (state.seenNonces.has(envelope.nonce) || state.seenNonces.size >= remembered)

/** The protocol's checks from the authority on, in its order. `now` is in Unix seconds. The body plays no part. */
export const decide = (
  state: State,
  policy: Policy,
  input: Either.Either<Authentic, EnvelopeError>,
  now: number
): Step<Decision> => {
  if (Either.isLeft(input)) return { result: unchanged(state, null, input.left) }
  const { envelope, digest } = input.right
  const expired = now - policy.maxClockSkew > envelope.expiresAt
  const known = state.seenIds.get(envelope.id)
  const blocker = state.blockReason !== null || known !== undefined || expired ? null : digest

  if (envelope.policyAuthority !== policy.policyAuthority) {
    return reject(state, envelope, "AuthorityMismatch", "The envelope is under another policy authority.")
  }
  if (!policy.allowedIssuerRoles.includes(envelope.issuerRole)) {
    return reject(state, envelope, "UnauthorizedIssuer", "The issuer's role may not correct this session.")
  }
  if (envelope.targetTask !== state.task)
    return reject(state, envelope, "TaskMismatch", "The envelope is for another task.")
  if (envelope.targetWorkerSession !== state.workerSession) {
    return reject(state, envelope, "WorkerMismatch", "The envelope is for another worker session.")
  }
  const issuer = envelope.issuerSession
  if (issuer !== (state.expectedIssuerSession ?? issuer) || issuer !== (policy.expectedIssuerSession ?? issuer)) {
    return reject(state, envelope, "UnauthorizedIssuer", "The envelope is not from the expected issuer session.")
  }
  if (envelope.leaseGeneration !== state.leaseGeneration) {
    return block(
      state,
      envelope,
      blocker,
      "StaleGeneration",
      `An envelope for lease generation ${envelope.leaseGeneration} reached a session at ${state.leaseGeneration}.`
    )
  }
  if (known !== undefined) {
    return (known === null ? fitsHistory(state, envelope) : known === digest)
      ? { result: { ...unchanged(state, envelope, null), status: "duplicate", trust: "control" } }
      : reject(state, envelope, "DuplicateID", "An envelope with this id and other content was already applied.")
  }
  if (expired) return reject(state, envelope, "Expired", "The envelope has expired.")
  if (now + policy.maxClockSkew < envelope.issuedAt) {
    return reject(state, envelope, "Expired", "The envelope is dated further ahead than the allowed clock skew.")
  }
  if (state.seenNonces.has(envelope.nonce))
    return reject(state, envelope, "DuplicateNonce", "The nonce was already used.")
  if (envelope.sequence < state.lastSequence) {
    return reject(
      state,
      envelope,
      "Replay",
      `Sequence ${envelope.sequence} is below the last one applied, ${state.lastSequence}.`
    )
  }
  if (envelope.sequence === state.lastSequence) {
    return block(state, envelope, blocker, "Conflict", `Two different envelopes have sequence ${envelope.sequence}.`)
  }
  if (state.blockReason !== null) {
    const { result } = reject(
      state,
      envelope,
      "SessionBlocked",
      "The session is blocked. Rebind it or clear the block."
    )
    return { result: { ...result, status: "blocked", trust: "control" } }
  }
  const scope = scopeOf(envelope)
  const widened = widens(state.scope, scope)
  if (widened && policy.refuseWidening) {
    return reject(state, envelope, "ScopeWidened", "The correction widens the scope, which this session refuses.")
  }
  return {
    result: {
      status: "applied",
      trust: "control",
      error: null,
      envelopeId: envelope.id,
      sequence: envelope.sequence,
      body: envelope.body,
      widened,
      state: "active",
      blockReason: null,
      scope: cloneScope(scope),
      lastSequence: envelope.sequence
    },
    event: { _tag: "Applied", envelope, digest }
  }
}
