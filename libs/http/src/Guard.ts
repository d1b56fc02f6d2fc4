import { Authentication, RateLimit, SignIns } from "@countersign/access"
import { type Actor, admitCaller, type InvalidInput, type RequestContext } from "@countersign/model"
import * as Headers from "@effect/platform/Headers"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { Effect, type Scope } from "effect"
import type { Problem } from "./api/Problem.js"
import { jsonOf, readBody } from "./Body.js"
import { type ConsolePage, isPageRequest } from "./ConsolePage.js"
import { allowsHost, allowsOrigin, type Origins } from "./Origins.js"
import { answerProblems, asProblem, type Failure, problem } from "./Problems.js"
import { authorizationOf } from "./SignInCookie.js"

/** A request that has passed the guard. */
export interface Visit {
  readonly method: string
  readonly url: URL
  /** With the Authorization that a sign-in stands for. */
  readonly headers: Headers.Headers
  /** Null for a method that has none. */
  readonly body: Uint8Array<ArrayBuffer> | null
  readonly json: Effect.Effect<unknown, InvalidInput>
  readonly context: RequestContext
  readonly actor: Actor
}

const forbidden = (reason: string, detail: string): Effect.Effect<never, Problem> =>
  Effect.fail(problem(403, "AUTHORIZATION_DENIED", detail, { reason }))

const withBody = ["POST", "PUT", "PATCH"]
const methods = ["GET", "HEAD", "DELETE", "OPTIONS", ...withBody]

const preflight = ({ headers }: HttpServerRequest): HttpServerResponse.HttpServerResponse =>
  HttpServerResponse.empty({
    headers: {
      "access-control-allow-methods": methods.join(", "),
      "access-control-allow-headers": headers["access-control-request-headers"],
      "access-control-max-age": "600"
    }
  })

/**
 * What stands before every route that is not a health check: Host, Origin, who is calling, their rate, and the limits
 * of the body, in that order, so that a stranger's body is never kept. Every failure behind it becomes a problem.
 * The console's files need only the first two.
 */
export const guard = <E, R>(
  origins: Origins,
  page: ConsolePage,
  handle: (visit: Visit) => Effect.Effect<HttpServerResponse.HttpServerResponse, E, R>
): Effect.Effect<HttpApp.Default<never, R | Scope.Scope>, never, Authentication | RateLimit | SignIns> =>
  Effect.map(Effect.all([Authentication, RateLimit, SignIns]), ([authentication, rateLimit, signIns]) => {
    const admit = (incoming: HttpServerRequest, url: URL): Effect.Effect<Visit, Failure, Scope.Scope> =>
      Effect.gen(function* () {
        const { headers: sent, method } = incoming
        const authorization = yield* authorizationOf(signIns, method, url, sent)
        const headers = authorization === undefined ? sent : Headers.set(sent, "authorization", authorization)
        const context = yield* Effect.mapError(asProblem(authentication.authenticate(headers)), (refusal) =>
          refusal.status === 401 && !authorization ? { ...refusal, reason: "NoToken" } : refusal
        )
        const { actor } = yield* admitCaller(context)
        yield* rateLimit.take(actor)

        if (!methods.includes(method)) {
          return yield* Effect.fail(problem(501, "INVALID_INPUT", "No route takes this method."))
        }
        const body = withBody.includes(method) ? yield* readBody(incoming) : null
        return { method, url, headers, body, json: jsonOf(body ?? new Uint8Array()), context, actor }
      })

    const answer = (
      incoming: HttpServerRequest,
      listed: boolean
    ): Effect.Effect<HttpServerResponse.HttpServerResponse, E | Problem, R | Scope.Scope> => {
      const { origin, host = incoming.source instanceof Request ? new URL(incoming.source.url).host : "" } =
        incoming.headers
      const url = `http://${host}${incoming.url}`
      if (!allowsHost(origins, host) || !incoming.url.startsWith("/") || !URL.canParse(url)) {
        return forbidden("HostNotAllowed", "The Host header names no host in serve.allowedHosts.")
      }
      if (origin !== undefined && !allowsOrigin(origins, host, origin)) {
        return forbidden("OriginNotAllowed", "The Origin header names no origin in serve.allowedOrigins.")
      }
      if (listed && incoming.method === "OPTIONS") return Effect.succeed(preflight(incoming))
      return isPageRequest(incoming) ? page(incoming) : Effect.flatMap(asProblem(admit(incoming, new URL(url))), handle)
    }

    return Effect.flatMap(HttpServerRequest, (incoming) => {
      const { origin } = incoming.headers
      const listed = origin !== undefined && origins.allowedOrigins?.includes(origin) === true
      return Effect.suspend(() => answer(incoming, listed)).pipe(
        Effect.interruptible,
        answerProblems,
        Effect.map((response) =>
          HttpServerResponse.setHeaders(response, {
            "cache-control": response.headers["cache-control"] ?? "no-store",
            "x-content-type-options": "nosniff",
            ...(listed && {
              "access-control-allow-origin": origin,
              "access-control-expose-headers": "retry-after, www-authenticate, mcp-session-id",
              vary: "origin"
            })
          })
        )
      )
    })
  })
