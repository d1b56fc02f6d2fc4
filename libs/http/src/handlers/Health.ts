import { admitted, Database } from "@countersign/sql"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import type { Problem } from "../api/Problem.js"
import { Drain } from "../Drain.js"
import { problem } from "../Problems.js"
import type { Handlers } from "./Handler.js"

export const draining: Problem = problem(503, "UNAVAILABLE", "The server is stopping. Nothing was done.", {
  reason: "Draining",
  retryAfterSeconds: 1
})

const unreachable = problem(503, "UNAVAILABLE", "The database does not answer.", {
  reason: "Unreachable",
  retryAfterSeconds: 1
})

const outdated = problem(503, "UNAVAILABLE", "The database needs a newer version of Countersign.", { reason: "Schema" })

const ok = { status: "ok" } as const

export const health: Handlers<"health", Database | Drain> = HttpApiBuilder.group(api, "health", (handlers) =>
  Effect.gen(function* () {
    const drain = yield* Drain
    const ping = (yield* Database)
      .query(`select ${admitted}`)
      .pipe(Effect.disconnect, Effect.timeout("2 seconds"), Effect.interruptible)
      .pipe(Effect.mapError((error) => ("reason" in error && error.reason === "Schema" ? outdated : unreachable)))
    // Anyone may ask, so the database hears of it at most once a second. No one's hanging up may spoil the answer.
    const reachable = yield* Effect.cachedWithTTL(Effect.flatten(Effect.forkDaemon(Effect.either(ping))), "1 second")
    return handlers
      .handle("live", () => Effect.succeed(ok))
      .handle("ready", () =>
        Effect.gen(function* () {
          if (yield* drain.isBegun) return yield* Effect.fail(draining)
          return yield* Effect.as(Effect.flatten(Effect.uninterruptible(reachable)), ok)
        })
      )
  })
)
