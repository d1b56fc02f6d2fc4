import { type Actor, Unavailable } from "@countersign/model"
import { Clock, Context, Effect, Layer } from "effect"

/** Counts each principal's requests to this process. Every transport that serves strangers calls it once a request. */
export class RateLimit extends Context.Tag("countersign/RateLimit")<
  RateLimit,
  { readonly take: (actor: Actor) => Effect.Effect<void, Unavailable> }
>() {}

const minute = 60_000

/** A token bucket that holds a minute's worth, kept as the time at which it will be full again. */
export const rateLimitLayer = (requestsPerMinute: number): Layer.Layer<RateLimit> =>
  Layer.sync(RateLimit, () => {
    const fullAt = new Map<string, number>()
    let sweptAt = 0
    return {
      take: ({ organizationId, principalType, principalId }) =>
        Effect.flatMap(Clock.currentTimeMillis, (now) => {
          if (now - sweptAt > minute) {
            sweptAt = now
            fullAt.forEach((time, key) => time <= now && fullAt.delete(key))
          }
          const key = JSON.stringify([organizationId, principalType, principalId])
          const next = Math.max(fullAt.get(key) ?? 0, now) + minute / requestsPerMinute
          if (next - now <= minute + 0.5) return Effect.sync(() => void fullAt.set(key, next))
          const retryAfterSeconds = Math.ceil((next - now - minute) / 1000)
          const message = `Past the limit of ${requestsPerMinute} requests a minute. Nothing was done. Try again in ${retryAfterSeconds} s.`
          return new Unavailable({ reason: "RateLimited", retryAfterSeconds, message })
        })
    }
  })
