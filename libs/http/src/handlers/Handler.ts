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

export const asCaller = <A, R>(
  work: (caller: Context.Tag.Service<CurrentCaller>) => Effect.Effect<A, Failure, R>
): Effect.Effect<A, Problem, R | CurrentCaller> => asProblem(Effect.flatMap(CurrentCaller, work))

/** The header's draft standard quotes the key, and most clients do not. */
export const keyOf = (headers: { readonly "idempotency-key"?: string | undefined }): string | undefined =>
  headers["idempotency-key"]?.replace(/^"(.*)"$/, "$1")

export const seconds = (count: number | null | undefined): number | undefined => (count ? count * 1000 : undefined)
