import { randomBytes } from "node:crypto"
import { Clock, Context, type Duration, Effect, Layer } from "effect"
import { defaults, maxInt64, maxUint64 } from "./Defaults.js"
import type { Envelope } from "./Envelope.js"
import { type EnvelopeError, refuse } from "./Errors.js"
import type { Scope } from "./Scope.js"
import { keysOf, type Secrets } from "./Secrets.js"
import { counter, identity, seconds } from "./Settings.js"
import { signWith } from "./Signature.js"
import { IssuerStore, type StoreError } from "./Stores.js"
import { type Unsigned, validate } from "./Validate.js"

export interface IssuerConfig {
  /** Of several, the first signs. */
  readonly secret: Secrets
  readonly role: string
  readonly session: string
}

export interface IssueOptions {
  readonly targetWorkerSession: string
  readonly targetTask: string
  readonly leaseGeneration: bigint | number
  readonly body?: string | undefined
  /** `exclusive` has no default, since a list without it limits nothing. */
  readonly scope?: (Pick<Scope, "exclusive"> & Partial<Scope>) | null | undefined
  readonly lifetime?: Duration.DurationInput | undefined
  readonly kind?: string | undefined
  readonly policyAuthority?: string | undefined
  /** Overrides the counter, and raises it if it is higher. Repeating a sequence blocks the worker's session. */
  readonly sequence?: bigint | number | undefined
  readonly id?: string | undefined
  readonly nonce?: string | undefined
}

export interface EnvelopeIssuerService {
  /** The sequence is durable before the envelope is returned. A refused envelope uses none. */
  readonly issue: (options: IssueOptions) => Effect.Effect<Envelope, StoreError>
}

const random = () => randomBytes(16).toString("hex")

const make = (config: IssuerConfig): Effect.Effect<EnvelopeIssuerService, EnvelopeError, IssuerStore> =>
  Effect.gen(function* () {
    const keys = yield* keysOf(config.secret)
    const issuerRole = yield* identity("role", config.role)
    const issuerSession = yield* identity("session", config.session)
    if (!defaults.issuerRoles.includes(issuerRole)) {
      return yield* refuse("UnauthorizedIssuer", `role must be one of ${defaults.issuerRoles.join(", ")}.`)
    }
    const store = yield* IssuerStore

    const issue = Effect.fn("EnvelopeIssuer.issue")(function* (options: IssueOptions) {
      const { scope, targetTask, targetWorkerSession } = options
      const explicit = yield* counter("MissingFields", "sequence", options.sequence ?? 0n, maxUint64)
      const lifetime = yield* seconds("MissingFields", "lifetime", options.lifetime, defaults.lifetime)
      const issuedAt = BigInt(Math.floor((yield* Clock.currentTimeMillis) / 1000))
      const draft: Unsigned = {
        version: defaults.version,
        id: options.id || random(),
        kind: options.kind || defaults.kind,
        sequence: explicit || 1n,
        nonce: options.nonce || random(),
        issuerRole,
        issuerSession,
        policyAuthority: options.policyAuthority || defaults.policyAuthority,
        targetTask,
        leaseGeneration: yield* counter("MissingFields", "leaseGeneration", options.leaseGeneration, maxInt64),
        targetWorkerSession,
        issuedAt,
        expiresAt: issuedAt + BigInt(lifetime),
        body: options.body ?? "",
        scope: scope
          ? { packageAllowlist: scope.packageAllowlist ?? [], exclusive: scope.exclusive, note: scope.note ?? "" }
          : null
      }
      // Before the store sees the names: with a NUL in one, two workers would share a counter.
      yield* validate(draft)
      return yield* store.issue({ workerSession: targetWorkerSession, task: targetTask }, (last) =>
        explicit === 0n && last >= maxUint64
          ? refuse("Conflict", "The sequences of this worker session and task are used up.")
          : signWith(keys, { ...draft, sequence: explicit || last + 1n })
      )
    })
    return { issue }
  })

/** A coordinator's end of the protocol. Sequences count from 1 for each worker session and task. */
export class EnvelopeIssuer extends Context.Tag("countersign/EnvelopeIssuer")<EnvelopeIssuer, EnvelopeIssuerService>() {
  static readonly make: (config: IssuerConfig) => Effect.Effect<EnvelopeIssuerService, EnvelopeError, IssuerStore> =
    make
  static readonly layer = (config: IssuerConfig): Layer.Layer<EnvelopeIssuer, EnvelopeError, IssuerStore> =>
    Layer.effect(EnvelopeIssuer, make(config))
}
