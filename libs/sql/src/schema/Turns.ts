// A migrator's transactions. They take turns with those of other migrators, and give way to everyone else.
import { Unavailable } from "@countersign/model"
import { Context, Duration, Effect, Schedule } from "effect"
import { Database } from "../Database.js"

export class MigrationPace extends Context.Reference<MigrationPace>()("countersign/MigrationPace", {
  defaultValue: () => ({
    /** Writers queue behind a lock that is asked for. It is under `deadlock_timeout`, so they are never the victim. */
    lockMillis: 200,
    pauseMillis: 500,
    patienceMillis: 120_000
  })
}) {}

const isContention = ({ reason }: Unavailable): boolean => reason === "Contention"

const gaveUp = (patienceMillis: number): Effect.Effect<never, Unavailable, Database> =>
  Effect.gen(function* () {
    const holders = yield* (yield* Database).query<{ pid: number | null }>(
      `select pid from pg_locks left join pg_stat_activity using (pid) join pg_class as c on c.oid = relation
       where database = (select oid from pg_database where datname = current_database())
         and c.relnamespace = to_regnamespace('countersign')
       group by pid order by min(xact_start) nulls first limit 5`
    )
    const pids = holders.map(({ pid }) => pid ?? "a prepared transaction").join(", ") || "none now"
    return yield* new Unavailable({
      reason: "Contention",
      message:
        `The migration could not get a lock in ${Duration.format(patienceMillis)}. Postgres's processes that hold ` +
        `locks on Countersign's tables: ${pids}. Once the long one has ended, migrate again: it goes on from here.`
    })
  })

/** Tries again for as long as the work loses to other transactions, up to a bound. */
export const patiently = <A, R>(work: Effect.Effect<A, Unavailable, R>): Effect.Effect<A, Unavailable, R | Database> =>
  Effect.flatMap(MigrationPace, ({ pauseMillis, patienceMillis }) =>
    work.pipe(
      Effect.retry({
        while: isContention,
        schedule: Schedule.upTo(Schedule.jittered(Schedule.spaced(pauseMillis)), patienceMillis)
      }),
      Effect.catchIf(isContention, () => gaveUp(patienceMillis))
    )
  )

/** Nothing is kept from one turn to the next, so they pass through a transaction pooler. */
export const inTurn = <A, R>(work: Effect.Effect<A, Unavailable, R>): Effect.Effect<A, Unavailable, R | Database> =>
  Effect.gen(function* () {
    const [database, { lockMillis }] = yield* Effect.all([Database, MigrationPace])
    // Whoever waits for the lock must see what its holder committed.
    const begin = database.query(
      `set transaction isolation level read committed; set local lock_timeout = ${lockMillis}`
    )
    return yield* patiently(
      database.transaction(Effect.zipRight(Effect.zipRight(begin, database.lock("migrate")), work))
    )
  })
