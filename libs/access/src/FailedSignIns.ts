import { isIPv6 } from "node:net"
import { Clock, type Duration, Effect } from "effect"

export interface FailureLimits {
  /** How many failures of one address are answered at once. A minute's worth may come together. */
  readonly perMinute: number
  readonly hold?: Duration.DurationInput
  readonly mostHeld?: number
  readonly mostAddresses?: number
}

/** `crowded`: it was due to be held, and there was no room. */
export type Slowing = "free" | "held" | "crowded"

const minute = 60_000

/** One IPv6 subscriber has a whole /64. */
const networkOf = (address: string): string => {
  const [bare = ""] = address.replace(/^::ffff:(?=.*\.)/i, "").split("%")
  if (!isIPv6(bare)) return bare
  const [head = [], tail = []] = bare.split("::").map((half) => half.split(":").filter(Boolean))
  return [...head, ...Array<string>(8 - head.length - tail.length).fill("0"), ...tail].slice(0, 4).join(":")
}

/**
 * Gives what to run once a credential has been refused, and before saying so. It comes only after the check, since
 * anything before it would let a stranger lock out the valid callers behind the same address.
 */
export const slowFailures = ({
  perMinute,
  hold = "2 seconds",
  mostHeld = 256,
  mostAddresses = 10_000
}: FailureLimits): ((address: string | undefined) => Effect.Effect<Slowing>) => {
  /** A token bucket for each network, kept as the time at which it will be full again. */
  const fullAt = new Map<string, number>()
  let [held, sweptAt, warnedAt] = [0, -Infinity, -Infinity]

  const isFree = (network: string, now: number): boolean => {
    if (Math.abs(now - sweptAt) > minute) {
      sweptAt = now
      fullAt.forEach((time, key) => time <= now && fullAt.delete(key))
    }
    // Those that find no room share a bucket, so that many addresses neither fill memory nor erase the count.
    const key = fullAt.has(network) || fullAt.size < mostAddresses ? network : ""
    const next = Math.max(fullAt.get(key) ?? 0, now) + minute / perMinute
    fullAt.set(key, Math.min(next, now + minute))
    return next - now <= minute + 0.5
  }

  return (address = "") =>
    Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      if (isFree(networkOf(address), now)) return "free"
      if (Math.abs(now - warnedAt) > minute) {
        warnedAt = now
        const from = address ? ` from ${address}` : ""
        yield* Effect.logWarning(
          `More than ${perMinute} sign-ins or tokens a minute are failing${from}. They are slowed.`
        )
      }
      return yield* Effect.acquireUseRelease(
        Effect.sync(() => ++held <= mostHeld),
        (hasRoom) => (hasRoom ? Effect.as(Effect.sleep(hold), "held" as const) : crowded),
        () => Effect.sync(() => held--)
      )
    })
}

const crowded: Effect.Effect<Slowing> = Effect.succeed("crowded")
