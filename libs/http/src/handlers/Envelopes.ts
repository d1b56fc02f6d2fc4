import {
  EnvelopeError,
  EnvelopeSession,
  inspectSession,
  loadSecrets,
  serialize,
  type SessionKey
} from "@countersign/envelope"
import { admitCaller, formatPrincipal, NotFound, principalOf, type RequestContext } from "@countersign/model"
import { EnvelopeLedger } from "@countersign/sessions"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { type Failure, problem } from "../Problems.js"
import { asCaller, type Handlers, seconds } from "./Handler.js"

const noSecret = problem(
  501,
  "ENVELOPE_REFUSED",
  "This server has no envelope secret. An operator sets COUNTERSIGN_ENVELOPE_SECRET or COUNTERSIGN_ENVELOPE_SECRET_FILE.",
  { reason: "MissingSecret" }
)

/** The reason may name a file of the server's, so it goes only to the log. */
const needingSecret = <A>(work: Effect.Effect<A, Failure>): Effect.Effect<A, Failure> =>
  Effect.catchIf(
    work,
    (failure) => failure instanceof EnvelopeError && failure.reason === "MissingSecret",
    (failure) => Effect.zipRight(Effect.logWarning((failure as EnvelopeError).message), Effect.fail(noSecret))
  )

// Read for each request, so that a secret file can be rotated under a running server.
const secrets = needingSecret(loadSecrets())

/** The route's terms have made sure that there is one. */
const boundTo = (context: RequestContext): SessionKey => context.envelopeSession as SessionKey

export const envelopes: Handlers<"envelopes", EnvelopeLedger> = HttpApiBuilder.group(api, "envelopes", (handlers) =>
  Effect.map(EnvelopeLedger, (ledger) =>
    handlers
      .handle("issue", ({ payload: { workerSession, task, lifetimeSeconds, ...asked } }) =>
        asCaller(({ context }) =>
          Effect.gen(function* () {
            const session = formatPrincipal(principalOf((yield* admitCaller(context)).actor))
            const issuer = yield* ledger.issuer(context, { secret: yield* secrets, role: "coordinator", session })
            const envelope = yield* issuer.issue({
              ...asked,
              targetWorkerSession: workerSession,
              targetTask: task,
              lifetime: seconds(lifetimeSeconds)
            })
            return { ...envelope, wire: serialize(envelope) }
          })
        )
      )
      .handle("open", ({ payload }) =>
        asCaller(({ context }) =>
          secrets.pipe(
            Effect.flatMap((secrets) => ledger.openSession(context, { ...payload, secrets })),
            Effect.flatMap(({ state }) => state)
          )
        )
      )
      .handle("correct", ({ payload }) => asCaller(({ context }) => needingSecret(ledger.correct(context, payload))))
      .handle("own", () =>
        asCaller(({ context }) => Effect.provide(inspectSession(boundTo(context)), ledger.stores(context)))
      )
      .handle("fetch", ({ urlParams }) =>
        asCaller(({ context, organizationId }) =>
          Effect.all({ data: ledger.fetch({ ...urlParams, ...boundTo(context), organizationId }) })
        )
      )
      // By position and not by text: organizations share the secret, so another's envelope would have a good signature.
      .handle("receive", ({ path: { position }, payload }) =>
        asCaller(({ context, organizationId }) =>
          Effect.gen(function* () {
            const [issued] = yield* ledger.fetch({ ...boundTo(context), organizationId, after: position - 1 })
            if (issued?.position !== position) {
              return yield* new NotFound({ message: `This session has no envelope at position ${position}.` })
            }
            const session = yield* EnvelopeSession.make({ ...payload, ...boundTo(context), secrets: yield* secrets })
            return yield* session.receiveJson(issued.wire)
          }).pipe(Effect.provide(ledger.stores(context)))
        )
      )
      .handle("receiveWaiting", () => asCaller(({ context }) => needingSecret(ledger.receive(context))))
      .handle("sessions", ({ urlParams }) =>
        asCaller(({ organizationId }) =>
          Effect.map(ledger.sessions({ ...urlParams, organizationId }), ({ data, nextCursor }) => ({
            data: data.map((session) => ({
              ...session,
              leaseGeneration: BigInt(session.leaseGeneration),
              lastSequence: BigInt(session.lastSequence)
            })),
            nextCursor
          }))
        )
      )
      .handle("rebind", ({ payload: { leaseGeneration, ...key } }) =>
        asCaller(({ context }) => ledger.rebind(context, key, leaseGeneration))
      )
      .handle("clearBlock", ({ payload }) => asCaller(({ context }) => ledger.clearBlock(context, payload)))
  )
)
