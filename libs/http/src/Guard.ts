import { Authentication, RateLimit, type SignIns } from "@countersign/access"
import {
  type Actor,
  admitCaller,
  currentTrace,
  excessIn,
  formatBytes,
  limits,
  type RequestContext,
  toTraceparent
} from "@countersign/model"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { Effect, Either, Option, type Scope, Stream } from "effect"
import type { Problem } from "./api/Problem.js"
import { type ConsolePage, isPageRequest } from "./ConsolePage.js"
import { allowsHost, allowsOrigin, type Origins } from "./Origins.js"
import { answerProblems, asProblem, problem } from "./Problems.js"
import { endpointsAt } from "./Routes.js"
import { authorizationOf } from "./SignInCookie.js"

/** A request that has passed the guard. */
export interface Visit {
  /** With all of its body in memory. */
  readonly request: Request
  readonly body: Uint8Array
  readonly context: RequestContext
  readonly actor: Actor
}

/** The largest input of a tool, and room for what travels with it. */
export const bodyBytes: number = limits.payloadBytes + 1024 * 1024

const pastLimit = ({ url }: HttpServerRequest, status: 400 | 413, what: string): Effect.Effect<never, Problem> => {
  const remedies = endpointsAt(url.split("?")[0] as string).flatMap(({ ifTooLarge }) => ifTooLarge ?? [])
  return Effect.fail(problem(status, "INVALID_INPUT", [`The body ${what}.`, ...remedies].join(" ")))
}

const tooLarge = `is larger than the limit of ${formatBytes(bodyBytes)}`

const readBody = (request: HttpServerRequest): Effect.Effect<Buffer<ArrayBuffer>, Problem, Scope.Scope> =>
  Effect.gen(function* () {
    if (Number(request.headers["content-length"]) > bodyBytes) return yield* pastLimit(request, 413, tooLarge)
    const chunks: Array<Uint8Array> = []
    if (request.source instanceof Request && request.source.body === null) return Buffer.concat(chunks)
    // Closing the stream closes the connection, so it stays open until the request's scope has sent the answer.
    const pull = yield* Stream.toPull(request.stream)
    for (let size = 0; ;) {
      const next = yield* Effect.either(pull)
      if (Either.isLeft(next)) {
        if (Option.isNone(next.left)) return Buffer.concat(chunks)
        return yield* Effect.fail(problem(400, "INVALID_INPUT", "The body could not be read to its end."))
      }
      for (const chunk of next.right) {
        if ((size += chunk.length) > bodyBytes) return yield* pastLimit(request, 413, tooLarge)
        chunks.push(chunk)
      }
    }
  })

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
): HttpApp.Default<never, R | Authentication | RateLimit | SignIns | Scope.Scope> =>
  Effect.gen(function* () {
    const incoming = yield* HttpServerRequest
    const { headers: sent, method } = incoming
    const host = sent.host ?? (incoming.source instanceof Request ? new URL(incoming.source.url).host : "")
    const { origin } = sent
    const listed = origin !== undefined && origins.allowedOrigins?.includes(origin) === true

    const response = yield* Effect.gen(function* () {
      const url = `http://${host}${incoming.url}`
      if (!allowsHost(origins, host) || !incoming.url.startsWith("/") || !URL.canParse(url)) {
        return yield* forbidden("HostNotAllowed", "The Host header names no host in serve.allowedHosts.")
      }
      if (origin !== undefined && !allowsOrigin(origins, host, origin)) {
        return yield* forbidden("OriginNotAllowed", "The Origin header names no origin in serve.allowedOrigins.")
      }
      if (listed && method === "OPTIONS") return preflight(incoming)
      if (isPageRequest(incoming)) return yield* page(incoming)

      const authorization = yield* asProblem(authorizationOf(method, new URL(url), sent))
      const headers = authorization === undefined ? sent : { ...sent, authorization }
      const context = yield* asProblem((yield* Authentication).authenticate(headers)).pipe(
        Effect.mapError((refusal) =>
          refusal.status === 401 && !headers.authorization ? { ...refusal, reason: "NoToken" } : refusal
        )
      )
      const { actor } = yield* asProblem(admitCaller(context))
      yield* asProblem((yield* RateLimit).take(actor))

      if (!methods.includes(method)) {
        return yield* Effect.fail(problem(501, "INVALID_INPUT", "No route takes this method."))
      }
      const body = withBody.includes(method) ? yield* readBody(incoming) : null
      const excess = body && excessIn(body)
      if (excess) return yield* pastLimit(incoming, 400, excess.problem)
      const request = new Request(url, { method, headers, body })
      // MCP answers in fibers of its own, which learn of this span from the header.
      const span = yield* currentTrace
      if (span) request.headers.set("traceparent", toTraceparent(span))
      return yield* handle({ request, body: body ?? new Uint8Array(), context, actor })
    }).pipe(Effect.interruptible, answerProblems)

    return HttpServerResponse.setHeaders(response, {
      "cache-control": response.headers["cache-control"] ?? "no-store",
      "x-content-type-options": "nosniff",
      ...(listed && {
        "access-control-allow-origin": origin,
        "access-control-expose-headers": "retry-after, www-authenticate, mcp-session-id",
        vary: "origin"
      })
    })
  })
