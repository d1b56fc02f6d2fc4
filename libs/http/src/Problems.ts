import { STATUS_CODES } from "node:http"
import type { EnvelopeError } from "@countersign/envelope"
import { errorJson, exactJson, type Refusal, type ToolFailed, type Unavailable } from "@countersign/model"
import type { NotProved } from "@countersign/proof"
import { publicOutage, traceOf } from "@countersign/tools"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { Cause, Effect, Option, Schema } from "effect"
import { Problem, type ProblemCode, type ProblemStatus, problemType } from "./api/Problem.js"

export type Failure = Refusal | ToolFailed | EnvelopeError | NotProved | Problem

export const problem = (
  status: ProblemStatus,
  code: ProblemCode,
  detail: string,
  data: Partial<Problem> = {}
): Problem => ({ title: STATUS_CODES[status] ?? "", status, code, detail, ...data })

const statuses: Readonly<Record<Exclude<Refusal, Unavailable>["_tag"], ProblemStatus>> = {
  InvalidInput: 400,
  Unauthenticated: 401,
  AuthorizationDenied: 403,
  ActionPolicyRequired: 403,
  ApprovalDenied: 403,
  SessionBlocked: 403,
  NotFound: 404,
  ApprovalRequired: 409,
  InProgress: 409,
  // Not 5xx, which clients and proxies retry by themselves.
  OutcomeUnknown: 409,
  CreatedCommandReplayIncomplete: 409,
  CreatedCommandReplayCorrupt: 409,
  IdempotencyConflict: 422,
  ConfirmationRequired: 428
}

const outageStatuses: Partial<Record<Unavailable["reason"], ProblemStatus>> = {
  RateLimited: 429,
  TooManyPending: 429,
  Upstream: 502
}

const outage = (failure: Unavailable): Effect.Effect<Problem> =>
  Effect.map(publicOutage(failure), ({ reason, message, retryAfterSeconds = 1 }) =>
    problem(outageStatuses[reason] ?? 503, "UNAVAILABLE", message, { reason, retryAfterSeconds })
  )

export const problemOf = (failure: Failure): Effect.Effect<Problem> => {
  if (!("_tag" in failure)) return Effect.succeed(failure)
  if (failure._tag === "Unavailable") return outage(failure)
  if (failure._tag === "NotProved") return Effect.succeed(problem(409, failure.code, failure.message))
  if (failure._tag === "EnvelopeError") {
    return Effect.succeed(problem(409, failure.code, failure.message, { reason: failure.reason }))
  }
  const { message, code, detail, ...data } = errorJson(failure)
  return Effect.succeed(
    failure._tag === "ToolFailed"
      ? problem(422, failure.code, message, { ...data, toolError: failure.detail })
      : problem(statuses[failure._tag], failure.code, message, data)
  )
}

export const asProblem = <A, R>(effect: Effect.Effect<A, Failure, R>): Effect.Effect<A, Problem, R> =>
  Effect.catchAll(effect, (failure) => Effect.flip(problemOf(failure)))

const invalidToken = 'error="invalid_token"'

/** Whether the request had a credential, and it was refused. */
export const refusesCredential = ({ headers }: HttpServerResponse.HttpServerResponse): boolean =>
  headers["www-authenticate"]?.includes(invalidToken) === true

const challengeOf = ({ status, reason }: Problem): string | undefined => {
  if (status === 401) return `Bearer realm="countersign"${reason === "NoToken" ? "" : `, ${invalidToken}`}`
  return reason === "MissingScope" ? 'Bearer realm="countersign", error="insufficient_scope"' : undefined
}

export const problemResponse = (body: Problem): HttpServerResponse.HttpServerResponse =>
  HttpServerResponse.text(exactJson(body), {
    status: body.status,
    contentType: problemType,
    headers: {
      "www-authenticate": challengeOf(body),
      "retry-after": body.code === "IN_PROGRESS" ? "1" : body.retryAfterSeconds?.toString(),
      // The rest of an oversized body is not worth reading, and a client should leave a server that is stopping.
      connection: body.status === 413 || body.reason === "Draining" ? "close" : undefined
    }
  })

const isProblem = Schema.is(Problem)

/** Whatever goes wrong, the answer is a problem document. */
export const answerProblems = <E, R>(
  app: Effect.Effect<HttpServerResponse.HttpServerResponse, E, R>
): Effect.Effect<HttpServerResponse.HttpServerResponse, never, R> =>
  Effect.catchAllCause(app, (cause) => {
    if (Cause.isInterruptedOnly(cause)) return Effect.interrupt
    const failure = Option.getOrUndefined(Cause.failureOption(cause))
    if (isProblem(failure)) return Effect.succeed(problemResponse(failure))
    return Effect.as(
      Effect.logError(`A request failed with ${traceOf(Cause.squash(cause))}`),
      problemResponse(problem(500, "INTERNAL_ERROR", "The server failed. Its log says where."))
    )
  })
