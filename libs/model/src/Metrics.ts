import { createNoopMeter, type Meter, type MeterProvider, metrics } from "@opentelemetry/api"
import { Cause, Effect, type Exit, Option } from "effect"

/**
 * Records how long each run of an effect takes. `labels` must give values from a small set, and never a caller's
 * text. Without an SDK the effect runs as it is.
 */
export const timed = (
  name: string,
  description: string
): (<A, E, R>(
  effect: Effect.Effect<A, E, R>,
  labels: (exit: Exit.Exit<A, E>) => Readonly<Record<string, string>>
) => Effect.Effect<A, E, R>) => {
  const explicitBucketBoundaries = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30]
  const create = (meter: Meter) =>
    meter === createNoopMeter()
      ? undefined
      : meter.createHistogram(name, { description, unit: "s", advice: { explicitBucketBoundaries } })
  // An instrument stays with the provider that made it, and a host may register its own after importing us.
  let provider: MeterProvider | undefined
  let latest: ReturnType<typeof create>

  return (effect, labels) =>
    Effect.suspend(() => {
      const current = metrics.getMeterProvider()
      if (current !== provider) [provider, latest] = [current, create(current.getMeter("countersign"))]
      const histogram = latest
      if (histogram === undefined) return effect
      const began = performance.now()
      return Effect.onExit(effect, (exit) =>
        Effect.sync(() => histogram.record((performance.now() - began) / 1000, labels(exit)))
      )
    })
}

/** A label for how an effect of ours failed: the error's code in lower case. */
export const failureLabel = (cause: Cause.Cause<{ readonly code: string }>): string =>
  Option.match(Cause.failureOption(cause), {
    onSome: ({ code }) => code.toLowerCase(),
    onNone: () => (Cause.isInterruptedOnly(cause) ? "interrupted" : "defect")
  })
