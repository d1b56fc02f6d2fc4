import { Unavailable } from "@countersign/model"
import { Effect } from "effect"

const forCallers: ReadonlyArray<Unavailable["reason"]> = [
  "RateLimited",
  "TooManyPending",
  "Upstream",
  "Contention",
  "Unsealed"
]

/** An outage as a caller may hear of it. Most messages name hosts, roles and files, so they go to the log. */
export const publicOutage = (outage: Unavailable): Effect.Effect<Unavailable> => {
  const { reason, retryAfterSeconds } = outage
  if (forCallers.includes(reason)) return Effect.succeed(outage)
  const message =
    reason === "ConnectionLost"
      ? "The database connection was lost, and a change may have been made. Repeat it only with the same idempotency key."
      : "A service that the server depends on has failed. The server's log says which."
  return Effect.as(Effect.logWarning(outage.message), new Unavailable({ reason, message, retryAfterSeconds }))
}

export const discreet = <A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, E | Unavailable> =>
  Effect.catchAll(effect, (error): Effect.Effect<never, E | Unavailable> =>
    error instanceof Unavailable ? Effect.flip(publicOutage(error)) : Effect.fail(error)
  )

/** Where a defect arose, and not its message, which may quote a payload. */
export const traceOf = (defect: unknown): string =>
  defect instanceof Error
    ? [defect.name, ...(defect.stack?.replace(defect.message, "").match(/(?<=^ +)at .*$/gm) ?? [])].join(" ")
    : "a value that is not an Error"
