import type { Unavailable } from "@countersign/model"
import { Context, type Effect, type Either } from "effect"
import type { Envelope } from "./Envelope.js"
import type { EnvelopeError, EnvelopeErrorReason } from "./Errors.js"
import type { SessionEvent, SessionKey, SessionState } from "./SessionState.js"

/** A corrupt or mismatched store is an EnvelopeError, as in the protocol. One that cannot be reached is Unavailable. */
export type StoreError = EnvelopeError | Unavailable

/** What a pure rule came to: an answer, and the fact to keep before it is given. */
export interface Step<A> {
  readonly result: A
  readonly event?: SessionEvent | undefined
}

export interface SessionStoreService {
  /**
   * Runs `decide` on the latest state, which is undefined for a session that was never opened, and makes its event
   * durable with no other writer in between. `decide` may be called again after a lost race.
   */
  readonly transact: <A>(
    key: SessionKey,
    decide: (state: Readonly<SessionState> | undefined) => Either.Either<Step<A>, EnvelopeError>
  ) => Effect.Effect<A, StoreError>
  /** For a store that keeps a record of what was turned away. `digest` is the SHA-256 of the input. */
  readonly rejected?: (key: SessionKey, reason: EnvelopeErrorReason, digest: string) => Effect.Effect<void>
}

/** Where sessions keep their state: in memory, in files or in the ledger. */
export class SessionStore extends Context.Tag("countersign/SessionStore")<SessionStore, SessionStoreService>() {}

export interface IssuerStoreService {
  /**
   * Gives `mint` the last sequence issued for this worker and task, or 0, and durably raises it to the envelope's if
   * that is higher, with no other writer in between. `mint` may be called again after a lost race.
   */
  readonly issue: (
    key: SessionKey,
    mint: (lastSequence: bigint) => Either.Either<Envelope, EnvelopeError>
  ) => Effect.Effect<Envelope, StoreError>
}

/** Where issuers keep their sequences. */
export class IssuerStore extends Context.Tag("countersign/IssuerStore")<IssuerStore, IssuerStoreService>() {}
