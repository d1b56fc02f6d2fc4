import { Cause, Effect, Exit, Predicate } from "effect"

const codeOf = (cause: Cause.Cause<unknown>): string => {
  const error = Cause.squash(cause)
  return Predicate.hasProperty(error, "code") && typeof error.code === "string" ? error.code : "ERROR"
}

/**
 * Runs an effect in a span that learns of a failure by its code alone. A tracer records a failed span's error text,
 * and the errors of a handler's own code may quote a payload.
 */
export const traced =
  (name: string) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.acquireUseRelease(
      Effect.makeSpan(name, { captureStackTrace: false }),
      (span) => Effect.withParentSpan(effect, span),
      (span, exit) =>
        Effect.clockWith((clock) =>
          Effect.sync(() => {
            const failed = Exit.isFailure(exit) && !Exit.isInterrupted(exit)
            span.end(clock.unsafeCurrentTimeNanos(), failed ? Exit.fail(codeOf(exit.cause)) : Exit.void)
          })
        )
    )
