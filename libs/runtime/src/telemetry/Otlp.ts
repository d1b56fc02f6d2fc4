import { Effect, Either, Runtime, type Scope } from "effect"
import { destinationOf } from "./Destinations.js"

const flushTime = "3 seconds"

/** Exports spans and metrics until the scope closes. Telemetry that cannot work is a warning, and stops nothing. */
export const exportOtlp = (app: string): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const [traces, metrics] = yield* Effect.forEach(["traces", "metrics"] as const, (signal) =>
      Either.match(destinationOf(signal, process.env), {
        onLeft: (why) => Effect.as(Effect.logWarning(`No ${signal} are exported. ${why}`), undefined),
        onRight: Effect.succeed
      })
    )
    if (!traces && !metrics) return
    const { startSdk } = yield* Effect.promise(() => import("./Sdk.js"))
    const run = Runtime.runSync(yield* Effect.runtime())
    yield* Effect.acquireRelease(
      Effect.sync(() => startSdk({ app, traces, metrics, warn: (message) => run(Effect.logWarning(message)) })),
      (stop) =>
        Effect.promise(stop).pipe(
          Effect.interruptible,
          Effect.timeout(flushTime),
          Effect.catchAll(() => Effect.logWarning(`The last telemetry could not be sent within ${flushTime}.`)),
          // In a fiber of its own, as this one is usually being interrupted.
          Effect.forkDaemon,
          Effect.flatten
        )
    )
  })
