import { Effect, type Schedule } from "effect"

export interface RetryPolicy<E> {
  readonly while: (error: E) => boolean
  readonly schedule: Schedule.Schedule<unknown>
}

/** `Effect.retry`, for the path of every write: the schedule is costly to start, so it starts only after a failure. */
export const retry = <A, E, R>(effect: Effect.Effect<A, E, R>, policy: RetryPolicy<E>): Effect.Effect<A, E, R> =>
  Effect.catchIf(effect, policy.while, (first) => {
    const tries: Array<Effect.Effect<A, E, R>> = [Effect.fail(first)]
    return Effect.retry(
      Effect.suspend(() => tries.pop() ?? effect),
      policy
    )
  })
