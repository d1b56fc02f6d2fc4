import {
  clearSessionBlock,
  EnvelopeIssuer,
  EnvelopeSession,
  inspectSession,
  loadSecrets,
  rebindSession,
  serialize,
  type SessionConfig,
  type SessionKey
} from "@countersign/envelope"
import { admitCaller, formatPrincipal, NotFound, principalOf, type RequestContext } from "@countersign/model"
import { EnvelopeLedger } from "@countersign/sessions"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { problem } from "../Problems.js"
import { asCaller, type Handlers, seconds } from "./Handler.js"

const noSecret = problem(
  501,
  "ENVELOPE_REFUSED",
  "This server has no envelope secret. An operator sets COUNTERSIGN_ENVELOPE_SECRET or COUNTERSIGN_ENVELOPE_SECRET_FILE.",
  { reason: "MissingSecret" }
)

// Read for each request, so that a secret file can be rotated under a running server.
const secrets = loadSecrets().pipe(
  Effect.tapError(({ message }) => Effect.logWarning(message)),
  Effect.mapError(() => noSecret)
)

/** The route's terms have made sure that there is one. */
const boundTo = (context: RequestContext): SessionKey => context.envelopeSession as SessionKey

const open = (config: Omit<SessionConfig, "secrets">) =>
  Effect.flatMap(secrets, (secrets) => EnvelopeSession.make({ ...config, secrets }))

export const envelopes: Handlers<"envelopes", EnvelopeLedger> = HttpApiBuilder.group(api, "envelopes", (handlers) =>
  Effect.map(EnvelopeLedger, (ledger) =>
    handlers
      .handle("issue", ({ payload: { workerSession, task, lifetimeSeconds, ...asked } }) =>
        asCaller(({ context }) =>
          Effect.gen(function* () {
            const session = formatPrincipal(principalOf((yield* admitCaller(context)).actor))
            const issuer = yield* EnvelopeIssuer.make({ secret: yield* secrets, role: "coordinator", session })
            const envelope = yield* issuer.issue({
              ...asked,
              targetWorkerSession: workerSession,
              targetTask: task,
              lifetime: seconds(lifetimeSeconds)
            })
            return { ...envelope, wire: serialize(envelope) }
          }).pipe(Effect.provide(ledger.stores(context)))
        )
      )
      .handle("open", ({ payload }) =>
        asCaller(({ context }) =>
          Effect.flatMap(open(payload), ({ state }) => state).pipe(Effect.provide(ledger.stores(context)))
        )
      )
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
            return yield* (yield* open({ ...payload, ...boundTo(context) })).receiveJson(issued.wire)
          }).pipe(Effect.provide(ledger.stores(context)))
        )
      )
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
        asCaller(({ context }) => Effect.provide(rebindSession(key, leaseGeneration), ledger.stores(context)))
      )
      .handle("clearBlock", ({ payload }) =>
        asCaller(({ context }) => Effect.provide(clearSessionBlock(payload), ledger.stores(context)))
      )
  )
)
