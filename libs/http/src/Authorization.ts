import { scopes, staff } from "@countersign/access"
import { ApprovalService } from "@countersign/approvals"
import { Callers } from "@countersign/ledger"
import {
  AuthorizationDenied,
  type Caller,
  defaultOrganization,
  InvalidInput,
  principalOf,
  type Refusal,
  samePrincipal
} from "@countersign/model"
import { RouteContext } from "@effect/platform/HttpRouter"
import { Context, Effect, Layer, Option } from "effect"
import { Authorization, type Scope } from "./api/Route.js"
import type { Visit } from "./Guard.js"
import { checkInput } from "./Input.js"
import { asProblem } from "./Problems.js"
import { type Route, routes } from "./Routes.js"

export class CurrentVisit extends Context.Tag("countersign/CurrentVisit")<CurrentVisit, Visit>() {}

const forAnyActor: ReadonlyArray<Scope> = [scopes.record, scopes.delegate]

/** Why a caller may not do what needs one of these scopes, or undefined. */
export const lacks = (caller: Caller, anyOf: ReadonlyArray<Scope>): AuthorizationDenied | undefined => {
  const held = anyOf.filter((scope) => caller.scopes.includes(scope))
  if (held.length === 0) {
    return new AuthorizationDenied({ reason: "MissingScope", message: `This needs the scope ${anyOf.join(" or ")}.` })
  }
  if (held.some((scope) => forAnyActor.includes(scope))) return undefined
  if (caller.actor.actorType !== staff) {
    return new AuthorizationDenied({ reason: "ActorTypeNotAllowed", message: `This needs the actor type ${staff}.` })
  }
  // It could otherwise lift its own block, or sign itself a wider scope.
  return caller.session === null || held.includes(scopes.read)
    ? undefined
    : new AuthorizationDenied({
        reason: "BoundToSession",
        message: `A caller who is bound to a control session cannot use the scope ${held.join(" or ")} here.`
      })
}

const notBound = (): AuthorizationDenied =>
  new AuthorizationDenied({ reason: "MissingScope", message: "This needs a token that is bound to a control session." })

const byPath = new Map(routes.map((route) => [`${route.endpoint.method} ${route.endpoint.path}`, route]))

/** The route that the router has matched, and the parameters of its path. */
const matched: Effect.Effect<readonly [Route, RouteContext["params"]], never, RouteContext> = Effect.map(
  RouteContext,
  ({ route, params }) => [byPath.get(`${route.method} ${route.path}`) as Route, params]
)

export const authorizationLayer: Layer.Layer<Authorization, never, Callers | ApprovalService> = Layer.effect(
  Authorization,
  Effect.map(Effect.all([Callers, ApprovalService]), ([callers, approvals]) => {
    const isRequester = ({ actor }: Caller, id = ""): Effect.Effect<boolean, Refusal> =>
      approvals.get(id, { organizationId: actor.organizationId }).pipe(
        Effect.map(({ requestedByPrincipalType: type, requestedByPrincipalId: id }) =>
          samePrincipal({ type, id }, principalOf(actor))
        ),
        // Someone who may not read approvals does not learn which ones exist.
        Effect.catchTag("NotFound", () => Effect.succeed(false))
      )

    const authorize = Effect.gen(function* () {
      const visit = Option.getOrThrow(yield* Effect.serviceOption(CurrentVisit))
      const { context, actor, request } = visit
      const [route, params] = yield* matched
      const { access, repeats } = route
      if (access === "session" && !context.envelopeSession) return yield* notBound()
      if (typeof access !== "string") {
        // Under a delegation, the scopes that count are those of its chain as it stands now.
        const caller = yield* callers.admit(context)
        const refusal = lacks(caller, access.anyOf)
        if (refusal && !(access.orRequester && (yield* isRequester(caller, params.id)))) return yield* refusal
        if (access.everyOrganization && actor.organizationId !== defaultOrganization) {
          const message = "This concerns every organization, so it needs a caller of the default one."
          return yield* new AuthorizationDenied({ reason: "OutsideScope", message })
        }
      }
      if (repeats && request.headers.has("idempotency-key")) {
        const message = "Idempotency-Key is not honoured here: this route acts each time that it is sent. Leave it out."
        return yield* new InvalidInput({ field: "Idempotency-Key", message })
      }
      yield* checkInput(route, params, visit)
      return { context, organizationId: actor.organizationId }
    })

    // The guard has already read the token.
    return { bearer: () => asProblem(authorize) }
  })
)
