import { expect, it } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import { RateLimit, rateLimitLayer } from "./RateLimit.js"

it.effect("gives each principal a minute's worth at once, and then refills evenly", () =>
  Effect.gen(function* () {
    const limit = yield* RateLimit
    const take = (principalId) => limit.take({ organizationId: "o", principalType: "agent", principalId })
    yield* Effect.replicateEffect(take("a"), 6)
    expect(yield* Effect.flip(take("a"))).toMatchObject({ reason: "RateLimited", retryAfterSeconds: 10 })
    yield* take("b")
    yield* TestClock.adjust("10 seconds")
    yield* take("a")
    expect(yield* Effect.isFailure(take("a"))).toBe(true)
  }).pipe(Effect.provide(rateLimitLayer(6)))
)
