import type * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import type { HttpApiEndpoint } from "@effect/platform/HttpApiEndpoint"
import type * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { type Context, Effect, type Layer } from "effect"
import type { Problem } from "../api/Problem.js"
import { type Authorization, CurrentCaller } from "../api/Route.js"
import { asProblem, type Failure } from "../Problems.js"

export type Handlers<Group extends string, R> = Layer.Layer<
  HttpApiGroup.ApiGroup<"countersign", Group>,
  never,
  R | Authorization
>

/** A group's handlers, with the routes of these names no longer waiting for one. */
export type Without<Group, Name extends string> =
  Group extends HttpApiBuilder.Handlers<infer E, infer Provides, infer R, infer Endpoints>
    ? HttpApiBuilder.Handlers<E, Provides, R, HttpApiEndpoint.ExcludeName<Endpoints, Name>>
    : never

export const asCaller = <A, R>(
  work: (caller: Context.Tag.Service<CurrentCaller>) => Effect.Effect<A, Failure, R>
): Effect.Effect<A, Problem, R | CurrentCaller> => asProblem(Effect.flatMap(CurrentCaller, work))

/** The header's draft standard quotes the key, and most clients do not. */
export const keyOf = (headers: { readonly "idempotency-key"?: string | undefined }): string | undefined =>
  headers["idempotency-key"]?.replace(/^"(.*)"$/, "$1")

export const seconds = (count: number | null | undefined): number | undefined => (count ? count * 1000 : undefined)
