import { Context, type Duration, Effect, Either, Layer } from "effect"
import { decide, type Decision, type Policy } from "./Decision.js"
import { defaults, maxInt64 } from "./Defaults.js"
import type { Envelope } from "./Envelope.js"
import { type EnvelopeError, refuse } from "./Errors.js"
import * as Lifecycle from "./Lifecycle.js"
import type { Scope } from "./Scope.js"
import { keysOf, type Secrets } from "./Secrets.js"
import type { SessionKey, SessionState } from "./SessionState.js"
import { counter, identity, seconds, sessionKey } from "./Settings.js"
import { authenticate, sha256 } from "./Signature.js"
import { SessionStore, type StoreError } from "./Stores.js"
import { parse, serialize } from "./Wire.js"

export interface SessionConfig extends SessionKey {
  readonly secrets: Secrets
  /** Must be the stored session's, if there is one. From then on the session follows the store. */
  readonly leaseGeneration: bigint | number
  readonly policyAuthority?: string | undefined
  readonly maxClockSkew?: Duration.DurationInput | undefined
  readonly allowedIssuerRoles?: ReadonlyArray<string> | undefined
  /** Once given, it is stored and holds for every later opening. */
  readonly expectedIssuerSession?: string | undefined
  /** Rejects a correction that lifts a limit, with `ScopeWidened`. */
  readonly refuseWidening?: boolean | undefined
}

export interface EnvelopeSessionService {
  /** A refusal is a decision, and only the store fails. A decision is durable before it is returned. */
  readonly receive: (envelope: Envelope) => Effect.Effect<Decision, StoreError>
  readonly receiveJson: (raw: string | Uint8Array) => Effect.Effect<Decision, StoreError>
  readonly state: Effect.Effect<Lifecycle.SessionView, StoreError>
  readonly currentScope: Effect.Effect<Scope | null, StoreError>
  readonly lastSequence: Effect.Effect<bigint, StoreError>
  /** Fails with `StaleGeneration` unless the generation is greater than the session's. */
  readonly rebind: (leaseGeneration: bigint | number) => Effect.Effect<Lifecycle.SessionView, StoreError>
  readonly clearBlock: Effect.Effect<Lifecycle.SessionView, StoreError>
}

const policyOf = (config: SessionConfig): Either.Either<Policy, EnvelopeError> =>
  Either.all({
    policyAuthority: identity("policyAuthority", config.policyAuthority || defaults.policyAuthority),
    allowedIssuerRoles: Either.all(
      (config.allowedIssuerRoles?.length ? config.allowedIssuerRoles : defaults.issuerRoles).map((role) =>
        identity("A role in allowedIssuerRoles", role)
      )
    ),
    maxClockSkew: seconds("MissingBinding", "maxClockSkew", config.maxClockSkew, defaults.maxClockSkew),
    expectedIssuerSession: config.expectedIssuerSession
      ? identity("expectedIssuerSession", config.expectedIssuerSession)
      : Either.right(null),
    refuseWidening: Either.right(config.refuseWidening ?? false)
  })

// An object goes through the wire form too, so that it meets the same checks and its owner cannot change it later.
// One that cannot be written is not an envelope, and is refused as empty input.
const wireOf = (envelope: Envelope): string =>
  Either.getOrElse(
    Either.try(() => serialize(envelope)),
    () => ""
  )

const make = (config: SessionConfig): Effect.Effect<EnvelopeSessionService, StoreError, SessionStore> =>
  Effect.gen(function* () {
    const keys = yield* keysOf(config.secrets)
    const key = yield* sessionKey(config)
    const generation = yield* counter("MissingBinding", "leaseGeneration", config.leaseGeneration, maxInt64)
    const policy = yield* policyOf(config)
    const store = yield* SessionStore
    yield* store.transact(key, (state) => Lifecycle.open(state, generation, policy.expectedIssuerSession))

    const transact = <A>(rule: (state: Readonly<SessionState>) => Lifecycle.Outcome<A>) =>
      store.transact(key, (state) =>
        // Starting afresh would let every envelope apply a second time.
        state ? rule(state) : refuse("NotControl", "The session's state has vanished from its store.")
      )

    // No span: it would cost as much as the rest. The signature is checked before the store takes its lock, and the
    // clock is read after.
    const receiveJson = (raw: string | Uint8Array) =>
      Effect.clockWith((clock) => {
        const input = Either.flatMap(parse(raw), (envelope) => authenticate(keys, envelope))
        const decided = transact((state) =>
          Either.right(decide(state, policy, input, Math.floor(clock.unsafeCurrentTimeMillis() / 1000)))
        )
        if (store.rejected === undefined) return decided
        return Effect.tap(decided, ({ status, error }) =>
          // An envelope that blocks the session is on record already.
          error === null || (status === "blocked" && error.reason !== "SessionBlocked")
            ? undefined
            : store.rejected?.(key, error.reason, sha256(typeof raw === "string" || ArrayBuffer.isView(raw) ? raw : ""))
        )
      })

    const state = Effect.suspend(() => transact(Lifecycle.inspect))
    return {
      receive: (envelope) => Effect.suspend(() => receiveJson(wireOf(envelope))),
      receiveJson,
      state,
      currentScope: Effect.map(state, ({ scope }) => scope),
      lastSequence: Effect.map(state, ({ lastSequence }) => lastSequence),
      rebind: (leaseGeneration) => transact((state) => Lifecycle.rebind(state, leaseGeneration)),
      clearBlock: Effect.suspend(() => transact(Lifecycle.clearBlock))
    }
  })

/** A worker's end of the protocol, for one task. Making it opens the session in the store. */
export class EnvelopeSession extends Context.Tag("countersign/EnvelopeSession")<
  EnvelopeSession,
  EnvelopeSessionService
>() {
  static readonly make: (config: SessionConfig) => Effect.Effect<EnvelopeSessionService, StoreError, SessionStore> =
    make
  static readonly layer = (config: SessionConfig): Layer.Layer<EnvelopeSession, StoreError, SessionStore> =>
    Layer.effect(EnvelopeSession, make(config))
}
