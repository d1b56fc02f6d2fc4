// Taking turns at one of Slack's limits, across workers. The lease is a row, so that it holds through a pooler.
import { newId, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Cause, Context, Effect, Exit } from "effect"
import { SlackFailed } from "./Api.js"

/** The pause after a call, in milliseconds. Slack takes a post a second in each channel, and 50 updates a minute. */
export class Pauses extends Context.Reference<Pauses>()("countersign/SlackPauses", {
  defaultValue: () => ({ post: 1000, update: 1200 })
}) {}

/** Three times as long as a call may take. */
const lease = "now() + interval '30 seconds'"

/** For a lease that was set while the database's clock was ahead. Slack's own `Retry-After` is far shorter. */
export const laneRepair: string = `update countersign.slack_lanes set free_at = ${lease} where free_at > now() + interval '1 hour'`

/** Run it before each call to Slack. It fails if the turn has passed to another worker. */
export type Renew = Effect.Effect<void, Unavailable>

export interface Lane<A, E, R> {
  readonly name: string
  readonly pauseMillis: number
  readonly next: Effect.Effect<A | undefined, E, R>
  readonly work: (item: A, renew: Renew) => Effect.Effect<unknown, E, R>
}

const askedToWait = (exit: Exit.Exit<unknown, unknown>): number => {
  const error = Exit.isFailure(exit) && Cause.squash(exit.cause)
  return error instanceof SlackFailed ? (error.retryAfterSeconds ?? 0) * 1000 : 0
}

/** Works until nothing is due, something fails, or the lane is another worker's. */
export const drain = <A, E, R>({
  name,
  pauseMillis,
  next,
  work
}: Lane<A, E, R>): Effect.Effect<void, E | Unavailable, R | Database> =>
  Effect.gen(function* () {
    const { one, query } = yield* Database
    const holder = newId()

    const take = one<{ taken: boolean; waitMillis: number | null }>(
      `with taken as (
         insert into countersign.slack_lanes as l values ($1, $2, ${lease})
         on conflict (name) do update set holder = $2, free_at = excluded.free_at where l.free_at <= now() returning 1)
       select exists (select from taken) as taken, (
         select extract(epoch from free_at - now())::float8 * 1000 from countersign.slack_lanes where name = $1
       ) as "waitMillis"`,
      [name, holder]
    )
    const keepUntil = (time: string, ...values: ReadonlyArray<unknown>) =>
      query(`update countersign.slack_lanes set free_at = ${time} where name = $1 and holder = $2 returning 1`, [
        name,
        holder,
        ...values
      ])

    /** Gives how long to wait for the next. It is never cut short, since a call in flight would then be in doubt. */
    const turn = Effect.gen(function* () {
      const { taken, waitMillis } = yield* take
      if (!taken) return waitMillis ?? Infinity
      let pause = 0
      const renew: Renew = Effect.flatMap(keepUntil(lease), (kept) => {
        pause = pauseMillis
        const message = "Another worker has taken over, since this one was too slow."
        return kept.length > 0 ? Effect.void : new Unavailable({ reason: "Contention", message })
      })
      // It is read again, since the worker before us may have done it.
      const exit = yield* Effect.exit(Effect.flatMap(next, (item) => (item ? work(item, renew) : Effect.void)))
      yield* keepUntil("now() + $3 * interval '1 millisecond'", Math.max(pause, askedToWait(exit)))
      return yield* Effect.as(exit, pause)
    }).pipe(Effect.uninterruptible)

    for (let waitMillis = 0; waitMillis <= pauseMillis && (yield* next);) {
      yield* Effect.sleep(Math.ceil(waitMillis))
      waitMillis = yield* turn
    }
  })
