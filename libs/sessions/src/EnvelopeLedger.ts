import { Access, type Operation } from "@countersign/access"
import {
  clearSessionBlock,
  type EnvelopeError,
  EnvelopeIssuer,
  type EnvelopeIssuerService,
  EnvelopeSession,
  type EnvelopeSessionService,
  type IssuerConfig,
  IssuerStore,
  loadSecrets,
  rebindSession,
  type Secrets,
  type SessionConfig,
  type SessionKey,
  SessionStore,
  type SessionView,
  type StoreError
} from "@countersign/envelope"
import { Callers, type Journal } from "@countersign/ledger"
import {
  type AuthorizationDenied,
  type Caller,
  decoder,
  defaultOrganization,
  Identifier,
  type InvalidInput,
  maybe,
  type NotFound,
  type Page,
  type RequestContext,
  traced,
  type Unavailable
} from "@countersign/model"
import type { Payloads } from "@countersign/payloads"
import type { Database } from "@countersign/sql"
import { Context, Effect, Layer, Schema } from "effect"
import type { ListedSession } from "./Control.js"
import { correct, type Correction, CorrectionInput } from "./Correcting.js"
import { ledgerStores } from "./LedgerStores.js"
import { type Received, receiveWaiting } from "./Receiving.js"
import { type IssuedEnvelope, SessionQuery, SessionReader } from "./SessionReader.js"

export const FetchQuery = Schema.Struct({
  workerSession: Identifier,
  task: Identifier,
  organizationId: maybe(Identifier),
  /** The `position` of the last one that was fetched. By default, all that are above the session's last sequence. */
  after: maybe(Schema.Int.pipe(Schema.between(0, 2 ** 31 - 1)))
})
export type FetchQuery = typeof FetchQuery.Encoded

type Refused = AuthorizationDenied | InvalidInput | StoreError
type Stores = SessionStore | IssuerStore

/** Each change is recorded in the name of `context`. */
export interface EnvelopeLedgerService {
  readonly openSession: (
    context: RequestContext,
    config: SessionConfig
  ) => Effect.Effect<EnvelopeSessionService, Refused>
  readonly issuer: (context: RequestContext, config: IssuerConfig) => Effect.Effect<EnvelopeIssuerService, Refused>
  /** For operators, as is `clearBlock`: neither needs a secret. */
  readonly rebind: (
    context: RequestContext,
    key: SessionKey,
    generation: bigint | number
  ) => Effect.Effect<SessionView, Refused>
  readonly clearBlock: (context: RequestContext, key: SessionKey) => Effect.Effect<SessionView, Refused>
  /**
   * Stops a worker, confines it, instructs it or lets it go on, and keeps whatever `input` leaves out. The gate holds
   * the worker to a new limit at once, and lifts one once the worker has received the envelope.
   */
  readonly correct: (
    context: RequestContext,
    input: CorrectionInput,
    secrets?: Secrets
  ) => Effect.Effect<Correction, Refused | NotFound>
  /**
   * Applies every envelope that waits for the session that the caller is bound to, at that session's lease generation.
   * `secrets`, here and above, are those of `loadSecrets` by default. They are needed only if something waits.
   */
  readonly receive: (context: RequestContext, secrets?: Secrets) => Effect.Effect<Received, Refused>
  /** The stores for `EnvelopeSession` and `EnvelopeIssuer`, which record each change in this caller's name. */
  readonly stores: (
    context: RequestContext
  ) => Layer.Layer<SessionStore | IssuerStore, AuthorizationDenied | InvalidInput | Unavailable>
  /** The envelopes that wait for a worker, oldest first, and at most 16. */
  readonly fetch: (query: FetchQuery) => Effect.Effect<ReadonlyArray<IssuedEnvelope>, InvalidInput | Unavailable>
  readonly sessions: (query?: SessionQuery) => Effect.Effect<Page<ListedSession>, InvalidInput | Unavailable>
}

/** Control envelopes in the database, where the gate sees their sessions. */
export class EnvelopeLedger extends Context.Tag("countersign/EnvelopeLedger")<
  EnvelopeLedger,
  EnvelopeLedgerService
>() {}

const decodeFetch = decoder(FetchQuery, "query")
const decodeCorrection = decoder(CorrectionInput, "correction")
const decodeQuery = decoder(SessionQuery, "query")

const unbound: Received = { bound: false, stopped: false, instructions: [] }

const orLoaded = (secrets: Secrets | undefined): Effect.Effect<Secrets, EnvelopeError> =>
  secrets === undefined ? loadSecrets() : Effect.succeed(secrets)

const make = Effect.gen(function* () {
  const callers = yield* Callers
  const access = yield* Access
  const reader = yield* SessionReader
  const services = yield* Effect.context<Database | Journal | Payloads | SessionReader>()

  const fetch: EnvelopeLedgerService["fetch"] = (input) =>
    Effect.gen(function* () {
      const { after, ...query } = yield* decodeFetch(input)
      const organizationId = query.organizationId ?? defaultOrganization
      const applied = typeof after === "number" ? undefined : (yield* reader.load(organizationId, query)).state
      return yield* reader.fetch({ ...query, organizationId, lastSequence: applied?.lastSequence ?? "0" }, after ?? 0)
    }).pipe(traced("EnvelopeLedger.fetch"))

  const withServices = Effect.mapInputContext((own: Context.Context<never>) => Context.merge(services, own))

  const receive: EnvelopeLedgerService["receive"] = (context, secrets) =>
    context.envelopeSession
      ? Effect.flatMap(callers.admit(context), (caller) =>
          withServices(receiveWaiting(caller, caller.session as SessionKey, orLoaded(secrets)))
        ).pipe(traced("EnvelopeLedger.receive"))
      : Effect.succeed(unbound)

  const storesFor = (caller: Caller): Effect.Effect<Context.Context<Stores>> =>
    ledgerStores(caller).pipe(
      Effect.map(([sessions, issuers]) => Context.make(SessionStore, sessions).pipe(Context.add(IssuerStore, issuers))),
      withServices
    )

  const perform = <A>(
    operation: Operation,
    context: RequestContext,
    input: unknown,
    act: Effect.Effect<A, StoreError, Stores>
  ): Effect.Effect<A, Refused> =>
    access.perform(operation, context, input, (caller) =>
      Effect.flatMap(storesFor(caller), (stores) => Effect.provide(act, stores))
    )

  return EnvelopeLedger.of({
    openSession: (context, config) => perform("sessions.open", context, config, EnvelopeSession.make(config)),
    issuer: (context, config) => perform("sessions.issue", context, config, EnvelopeIssuer.make(config)),
    rebind: (context, key, generation) => perform("sessions.rebind", context, key, rebindSession(key, generation)),
    clearBlock: (context, key) => perform("sessions.clearBlock", context, key, clearSessionBlock(key)),
    stores: (context) => Layer.effectContext(Effect.flatMap(callers.admit(context), storesFor)),
    correct: (context, input, secrets) =>
      access
        .perform("sessions.correct", context, input, (caller) =>
          Effect.flatMap(decodeCorrection(input), (given) => withServices(correct(caller, given, orLoaded(secrets))))
        )
        .pipe(traced("EnvelopeLedger.correct")),
    receive,
    fetch,
    sessions: (query = {}) => Effect.flatMap(decodeQuery(query), reader.list).pipe(traced("EnvelopeLedger.sessions"))
  })
})

export const envelopeLedgerLayer: Layer.Layer<
  EnvelopeLedger | SessionReader,
  never,
  Database | Journal | Callers | Access | Payloads
> = Layer.provideMerge(Layer.effect(EnvelopeLedger, make), SessionReader.Default)
