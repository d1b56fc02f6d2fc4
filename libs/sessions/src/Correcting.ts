// An operator's correction: one envelope that changes what it is asked to, and carries the rest of the scope over.
import {
  EnvelopeError,
  EnvelopeIssuer,
  EnvelopeSession,
  IssuerStore,
  type Secrets,
  type SessionKey,
  type SessionState,
  SessionStore,
  type StoreError
} from "@countersign/envelope"
import { Journal, retryOnConflict } from "@countersign/ledger"
import { type Caller, formatPrincipal, Identifier, NotFound, ownWords, principalOf } from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { Duration, Effect, Either, Schema, Stream } from "effect"
import { boundsOf, type ControlledSession, latestLimits, type Limits, limitsOf, noPackage } from "./Control.js"
import { recordIssue } from "./IssuedEntries.js"
import { permit } from "./LedgerStores.js"
import { sessionId } from "./SessionEntries.js"
import { controlLookup, SessionReader } from "./SessionReader.js"

const Package = Identifier.pipe(Schema.filter((name) => name !== noPackage || ownWords("is not a package")))

export const CorrectionInput = Schema.Struct({
  workerSession: Identifier,
  task: Identifier,
  /** True stops the worker, and false lets it go on. */
  stopped: Schema.optional(Schema.Boolean),
  /** Confines it to these packages. Null lifts that. */
  packages: Schema.optional(Schema.NullOr(Schema.Array(Package).pipe(Schema.minItems(1), Schema.maxItems(50)))),
  instruction: Schema.optional(Schema.NonEmptyString)
}).pipe(
  Schema.filter(
    ({ stopped, packages, instruction }) =>
      [stopped, packages, instruction].some((given) => given !== undefined) ||
      ownWords("needs stopped, packages or instruction")
  )
)
export type CorrectionInput = typeof CorrectionInput.Encoded

/** The limits are those that the worker is under once it has received the envelope. */
export interface Correction extends SessionKey, Limits {
  readonly envelopeId: string
  readonly sequence: bigint
}

/** A worker may be idle for any time. Its sequence and the lease generation still keep an envelope from a replay. */
const lifetime = Duration.days(3650)

/**
 * The scope that a correction starts from. An envelope that was issued by other means and still waits counts if the
 * session would apply it, but lifts nothing: it may expire before the worker wakes, and this one will not.
 */
const carriedOver = (
  session: ControlledSession,
  state: SessionState,
  secrets: Secrets
): Effect.Effect<Limits & { readonly note: string }, StoreError, SessionReader> =>
  Effect.gen(function* () {
    const reader = yield* SessionReader
    const { workerSession, task, leaseGeneration } = state
    const trial = yield* EnvelopeSession.make({ workerSession, task, leaseGeneration, secrets }).pipe(
      Effect.provideService(SessionStore, {
        transact: (_, rule) => Either.map(rule({ ...state, blockReason: null }), ({ result }) => result)
      })
    )
    const ordered = BigInt(session.order?.sequence ?? 0)
    const first = { ...latestLimits(session), note: state.scope?.note ?? "" }
    return yield* Stream.runFoldEffect(reader.waiting(session, 0), first, (before, { wire }) =>
      Effect.map(trial.receiveJson(wire), ({ status, scope, lastSequence }) => {
        if (status !== "applied") return before
        const { stopped, packages } = lastSequence > ordered ? limitsOf(scope) : before
        const note = scope?.note || before.note
        return { stopped: stopped || before.stopped, packages: packages ?? before.packages, note }
      })
    )
  })

export const correct = (
  caller: Caller,
  { workerSession, task, instruction, ...asked }: typeof CorrectionInput.Type,
  loadSecrets: Effect.Effect<Secrets, EnvelopeError>
): Effect.Effect<Correction, StoreError | NotFound, Database | Journal | Payloads | SessionReader> =>
  Effect.gen(function* () {
    const [database, journal, payloads, reader] = yield* Effect.all([Database, Journal, Payloads, SessionReader])
    yield* permit(caller, "sessions.correct")
    const secrets = yield* loadSecrets
    const issuerSession = formatPrincipal(principalOf(caller.actor))
    const id = sessionId(caller.actor.organizationId, { workerSession, task })

    // It commits at the version of the issuer's stream that it read, so of two at once each keeps the other's change.
    return yield* Effect.gen(function* () {
      const { loaded, session, issued } = yield* journal.find(controlLookup, id)
      const state = yield* reader.stateOf(loaded)
      if (!session || !state) {
        return yield* new NotFound({
          message: `No session is open for the worker ${workerSession} and the task ${task}.`
        })
      }
      if ((session.expectedIssuerSession ?? issuerSession) !== issuerSession) {
        const message = `This session takes corrections only from ${session.expectedIssuerSession}.`
        return yield* new EnvelopeError({ reason: "UnauthorizedIssuer", message })
      }
      const { note, ...before } = yield* carriedOver(session, state, secrets)
      const limits = {
        stopped: asked.stopped ?? before.stopped,
        packages: asked.packages === undefined ? before.packages : asked.packages
      }
      // A worker may have applied envelopes from an issuer that counts elsewhere.
      const last = issued.lastSequence > state.lastSequence ? issued.lastSequence : state.lastSequence
      const issuer = yield* EnvelopeIssuer.make({ secret: secrets, role: "coordinator", session: issuerSession }).pipe(
        Effect.provideService(IssuerStore, { issue: (_, mint) => mint(last) })
      )
      const envelope = yield* issuer.issue({
        targetWorkerSession: workerSession,
        targetTask: task,
        leaseGeneration: state.leaseGeneration,
        body: instruction,
        scope: { ...boundsOf(limits), note },
        lifetime
      })
      yield* journal.commit(recordIssue(payloads, caller, { workerSession, task }, issued, envelope, limits))
      return { workerSession, task, ...limits, envelopeId: envelope.id, sequence: envelope.sequence }
    }).pipe(retryOnConflict, database.outside)
  })
