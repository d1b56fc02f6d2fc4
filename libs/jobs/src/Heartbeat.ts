import type { Unavailable } from "@countersign/model"
import { admitted, Database, outboxSchema } from "@countersign/sql"
import { Effect } from "effect"
import type { Pace } from "./Settings.js"

// graphile-worker leaves a dead worker's jobs locked for four hours. Every time here is the database's.

const millis = (placeholder: string): string => `${placeholder}::double precision * interval '1 millisecond'`

const unlock = (poolIds: ReadonlyArray<string>): Effect.Effect<unknown, Unavailable, Database> =>
  Effect.flatMap(Database, ({ query }) => query(`select ${outboxSchema}.force_unlock_workers($1)`, [poolIds]))

/**
 * Says that the pool is alive, and answers whether it may judge others: only if it has itself reached the database
 * throughout the last lease. After an outage everyone looks silent, and no one is steady.
 */
export const beat = (poolId: string, { leaseMillis }: Pace): Effect.Effect<boolean, Unavailable, Database> =>
  Effect.flatMap(Database, ({ one }) =>
    one<{ steady: boolean }>(
      `insert into countersign.workers as w (pool_id, seen_at, steady_since, lease) values ($1, now(), now(), ${millis("$2")})
       on conflict (pool_id) do update
         set seen_at = now(), steady_since = case when w.seen_at < now() - w.lease / 2 then now() else w.steady_since end
       returning steady_since <= now() - lease as steady, ${admitted}`,
      [poolId, leaseMillis]
    )
  ).pipe(Effect.map(({ steady }) => steady))

/** Frees the jobs of silent pools. Taking a job is a sign of life too, and the only one of a pool that never beat. */
export const unlockSilent = ({ leaseMillis }: Pace): Effect.Effect<void, Unavailable, Database> =>
  Effect.gen(function* () {
    const { query } = yield* Database
    const dead = yield* query<{ poolId: string; jobs: number }>(
      `select j.locked_by as "poolId", count(*)::integer as jobs
       from ${outboxSchema}._private_jobs as j left join countersign.workers as w on w.pool_id = j.locked_by
       where j.locked_by is not null group by j.locked_by
       having greatest(max(j.locked_at), max(w.seen_at)) < now() - coalesce(max(w.lease), ${millis("$1")})`,
      [leaseMillis]
    )
    for (const { poolId, jobs } of dead) {
      yield* unlock([poolId])
      yield* Effect.logWarning(`Worker ${poolId} has gone silent. Jobs that it held will run again: ${jobs}.`)
    }
    yield* query("delete from countersign.workers where seen_at < now() - lease")
  })

/** For a worker that does not stay long enough to judge others. No job outlasts its time, so these are not running. */
export const unlockOverdue = ({ jobMillis, leaseMillis }: Pace): Effect.Effect<unknown, Unavailable, Database> =>
  Effect.flatMap(Database, ({ query }) =>
    query(
      `update ${outboxSchema}._private_jobs set locked_at = null, locked_by = null
       where locked_at < now() - ${millis("$1")}`,
      [jobMillis + leaseMillis]
    )
  )

/** For a pool that has stopped. It still holds a job if the database was away when that job ended. */
export const retire = (poolId: string): Effect.Effect<unknown, Unavailable, Database> =>
  Effect.zipRight(
    unlock([poolId]),
    Effect.flatMap(Database, ({ query }) => query("delete from countersign.workers where pool_id = $1", [poolId]))
  )
