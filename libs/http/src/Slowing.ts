import { slowFailures } from "@countersign/access"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { Effect, Option } from "effect"
import { refusesCredential } from "./Problems.js"

export interface SlowingOptions {
  readonly failedSignInsPerMinute: number
  /** The host's own sign-in may read any header, so every refusal of it counts. */
  readonly byHost: boolean
}

/**
 * Holds back the refusals of an address that fails often, at whichever door. The answer stays a 401, by which a client
 * behind that address knows to renew its token. `draining` ends the wait.
 */
export const slowingFailures = (
  { failedSignInsPerMinute: perMinute, byHost }: SlowingOptions,
  draining: Effect.Effect<void>
): (<R>(app: HttpApp.Default<never, R>) => HttpApp.Default<never, R>) => {
  const slow = slowFailures({ perMinute })
  return Effect.flatMap((response) =>
    response.status === 401 && (byHost || refusesCredential(response))
      ? Effect.flatMap(HttpServerRequest, ({ remoteAddress }) => slow(Option.getOrUndefined(remoteAddress))).pipe(
          Effect.raceFirst(draining),
          Effect.interruptible,
          Effect.map((how) =>
            how === "crowded" ? HttpServerResponse.setHeader(response, "connection", "close") : response
          )
        )
      : Effect.succeed(response)
  )
}
