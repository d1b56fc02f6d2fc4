import type { Authentication, RateLimit, SignIns } from "@countersign/access"
import { Unhurried } from "@countersign/ledger"
import { limits } from "@countersign/model"
import type { McpServices } from "@countersign/tools"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type * as HttpApp from "@effect/platform/HttpApp"
import * as HttpRouter from "@effect/platform/HttpRouter"
import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { Context, type Duration, Effect, Layer, Predicate, type Scope } from "effect"
import { authorizationLayer, CurrentVisit } from "./Authorization.js"
import { answerCallback, type Callback } from "./Callbacks.js"
import { consolePage } from "./ConsolePage.js"
import { Drain } from "./Drain.js"
import { type Arrival, guard, type GuardOptions, type Visit } from "./Guard.js"
import { about } from "./handlers/About.js"
import { activity } from "./handlers/Activity.js"
import { approvals } from "./handlers/Approvals.js"
import { commands } from "./handlers/Commands.js"
import { delegations } from "./handlers/Delegations.js"
import { entries } from "./handlers/Entries.js"
import { envelopes } from "./handlers/Envelopes.js"
import { exporters } from "./handlers/Exporters.js"
import { draining, health } from "./handlers/Health.js"
import { inbox } from "./handlers/Inbox.js"
import { jobs } from "./handlers/Jobs.js"
import { names } from "./handlers/Names.js"
import { outcomes } from "./handlers/Outcomes.js"
import { proofs } from "./handlers/Proofs.js"
import { reports } from "./handlers/Reports.js"
import { reversals } from "./handlers/Reversals.js"
import { signIn } from "./handlers/SignIn.js"
import { status } from "./handlers/Status.js"
import { tail } from "./handlers/Tail.js"
import { tools } from "./handlers/Tools.js"
import { welcome, type WelcomeOptions } from "./handlers/Welcome.js"
import { mcpRoute } from "./Mcp.js"
import { answerProblems, problem, problemResponse } from "./Problems.js"
import { inRequestSpan } from "./RequestSpan.js"
import { endpointsAt, methodsAt, routes } from "./Routes.js"
import { slowingFailures, type SlowingOptions } from "./Slowing.js"

export interface AppOptions extends GuardOptions, SlowingOptions, WelcomeOptions {
  readonly approvalWait?: Duration.DurationInput | undefined
  readonly pendingApprovals: number
  /** By path. They pass no guard. */
  readonly callbacks?: ReadonlyMap<string, Callback> | undefined
}

export interface App {
  readonly app: HttpApp.Default<never, Scope.Scope>
  /** Fails readiness, refuses new requests, ends long polls, and then waits up to 25 seconds for calls in flight. */
  readonly drain: Effect.Effect<void>
}

const groups = ({ approvalWait, pendingApprovals, openId, byHost }: AppOptions) =>
  Layer.mergeAll(
    about,
    activity,
    approvals(pendingApprovals),
    commands(approvalWait, pendingApprovals),
    delegations,
    entries,
    envelopes,
    health,
    inbox,
    jobs,
    names,
    outcomes,
    proofs,
    reports,
    reversals,
    signIn,
    status,
    tail,
    exporters,
    tools(approvalWait),
    welcome({ openId, byHost })
  ).pipe(
    Layer.provide(authorizationLayer),
    Layer.provideMerge(Layer.merge(HttpApiBuilder.Router.Live, Drain.Default)),
    // A host's own HttpApi has a router under the same tag, and must not share ours.
    Layer.fresh
  )

type Services = Layer.Layer.Context<ReturnType<typeof groups>> | Authentication | McpServices | RateLimit | SignIns

const anonymous = new Set(
  routes.flatMap(({ access, endpoint }) => (access === "anonymous" ? [`${endpoint.method} ${endpoint.path}`] : []))
)

const noRoute = ({ method, url }: Arrival): HttpServerResponse.HttpServerResponse => {
  const allow = [...new Set(methodsAt(url.pathname))]
  return allow.length === 0 || allow.includes(method)
    ? problemResponse(problem(404, "NOT_FOUND", "There is no such route. GET /v1/openapi.json lists them."))
    : problemResponse(problem(405, "INVALID_INPUT", `This route takes ${allow.join(" or ")}.`)).pipe(
        HttpServerResponse.setHeader("allow", allow.join(", "))
      )
}

/** The request as the router is to see it. Its stream is spent, and the library reads no more of a body than `json`. */
const asAdmitted = (
  incoming: HttpServerRequest.HttpServerRequest,
  { url, headers, json }: Arrival
): HttpServerRequest.HttpServerRequest =>
  Object.defineProperties(incoming.modify({ url: url.pathname + url.search, headers }), {
    originalUrl: { value: url.href },
    json: { value: json }
  })

/** The console, `/v1` and `/mcp` behind one guard. Closing its scope drains it. */
export const makeApp = (options: AppOptions): Effect.Effect<App, never, Services | Scope.Scope> =>
  Effect.gen(function* () {
    const built = yield* Layer.build(groups(options))
    const drain = Context.get(built, Drain)
    const mcp = yield* Effect.provideService(mcpRoute(options.approvalWait), Drain, drain)
    const router = yield* Effect.flatMap(Context.get(built, HttpApiBuilder.Router).router, HttpRouter.toHttpApp).pipe(
      HttpRouter.withRouterConfig({ caseSensitive: true, maxParamLength: limits.identifierBytes * 3 })
    )
    // The router's type allows for uploads, which need a file system. No route takes one.
    const routed = router as HttpApp.Default<unknown>

    const v1 = (visit: Arrival): HttpApp.Default<unknown, Scope.Scope> =>
      routed.pipe(
        Effect.catchIf(Predicate.isTagged("RouteNotFound"), () => Effect.succeed(noRoute(visit))),
        Effect.updateService(HttpServerRequest.HttpServerRequest, (incoming) => asAdmitted(incoming, visit))
      )

    const asKnown = (visit: Visit): HttpApp.Default<unknown, Scope.Scope> =>
      visit.url.pathname === "/mcp" ? mcp(visit) : Effect.provideService(v1(visit), CurrentVisit, visit)

    const guarded = inRequestSpan(
      yield* guard(options, yield* consolePage, (visit) => ("actor" in visit ? asKnown(visit) : v1(visit)))
    )

    const app = Effect.gen(function* () {
      const { method, url } = yield* HttpServerRequest.HttpServerRequest
      const [pathname = ""] = url.split("?")
      // A probe names the machine by whatever address it has, so Host is not checked either.
      if (anonymous.has(`${method === "HEAD" ? "GET" : method} ${pathname}`)) return yield* answerProblems(routed)
      if (yield* drain.isBegun) return problemResponse(draining)
      yield* drain.track
      const callback = method === "POST" && options.callbacks?.get(pathname)
      if (callback) return yield* answerCallback(callback)
      const isUnhurried = method === "GET" && endpointsAt(pathname).some(({ unhurried }) => unhurried)
      return yield* isUnhurried ? Effect.provideService(guarded, Unhurried, true) : guarded
    })

    const run = yield* Effect.cached(drain.run)
    yield* Effect.addFinalizer(() => run)
    return { app: slowingFailures(options, drain.begun)(app), drain: Effect.uninterruptible(run) }
  })
