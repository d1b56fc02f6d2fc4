import { newId, Unavailable } from "@countersign/model"
import type { DatabaseService } from "@countersign/sql"
import { Data, Duration, Effect, Schedule, type Scope } from "effect"

/** As SQL. */
export const leaseTerm = "interval '15 seconds'"
const renewEvery = Duration.seconds(3)
/** A holder that cannot renew stops this long after it last asked, which is before anyone else can start. */
const trustedMillis = 13_000

/** The exporter was paused or reset, or another worker has it. */
export class Superseded extends Data.TaggedError("Superseded") {}

export interface Setback {
  readonly message: string
  readonly waitMillis: number
  readonly askedToWait: boolean
  readonly pause: boolean
}

type Fenced<A> = Effect.Effect<A, Superseded | Unavailable>

export interface Lease {
  readonly run: string
  readonly mustClear: boolean
  /** Attempts that had failed in a row when the lease was taken. */
  readonly failures: number
  /** Renews for as long as it is run, and fails before the lease can pass on. */
  readonly keep: Fenced<never>
  /** Whether to deliver. It returns the ids of the entries to leave out. */
  readonly check: Fenced<ReadonlyArray<string>>
  /** Each of these two locks the row, so in a transaction it commits only under this lease and this run. */
  readonly succeeded: Fenced<unknown>
  readonly cleared: Fenced<unknown>
  readonly failed: (setback: Setback) => Fenced<unknown>
}

export interface Withheld {
  readonly because: "paused" | "leased" | "waiting"
  /** Until the next attempt is due. */
  readonly waitMillis: number
}

export const noSetback = `failures = 0, last_error = null, failed_at = null, next_attempt_at = null,
  asked_to_wait = false`

/** Above READ COMMITTED, a statement fails if it finds that another has just changed the row. */
const despiteRaces = <A, E>(statement: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.retry(
    statement,
    Schedule.whileInput(Schedule.recurs(5), (error: E) => error instanceof Unavailable && error.reason === "Contention")
  )

/** Takes an exporter's lease until the scope closes. An `eager` worker waits for a receiver, but not for a backoff. */
export const takeLease = (
  database: DatabaseService,
  { name, filter, eager }: Readonly<{ name: string; filter: string; eager: boolean }>
): Effect.Effect<Lease | Withheld, Unavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const token = newId()
    let askedAt = performance.now()
    const release = database
      .query("update countersign.exporters set lease = null, lease_until = null where name = $1 and lease = $2", [
        name,
        token
      ])
      .pipe(despiteRaces)
    const [taken] = yield* Effect.acquireRelease(
      database
        .query<Pick<Lease, "run" | "mustClear" | "failures">>(
          `with created as (
           insert into countersign.exporters (name, filter, lease, lease_until) values ($1, $3, $2, now() + ${leaseTerm})
           on conflict do nothing returning *
         ), claimed as (
           update countersign.exporters set filter = $3, lease = $2, lease_until = now() + ${leaseTerm}
           where name = $1 and not paused and coalesce(lease_until <= now(), true)
             and (coalesce(next_attempt_at <= now(), true) or ($4 and not asked_to_wait))
           returning *
         )
         select run, must_clear as "mustClear", failures from (table created union all table claimed) as taken`,
          [name, token, filter, eager]
        )
        .pipe(despiteRaces),
      (rows) => (rows.length === 0 ? Effect.void : Effect.ignore(Effect.timeout(Effect.interruptible(release), 3000)))
    )
    if (taken === undefined) {
      return yield* database.one<Withheld>(
        `select case when paused then 'paused' when next_attempt_at > now() and coalesce(lease_until <= now(), true)
             then 'waiting' else 'leased' end as because,
           greatest(extract(epoch from next_attempt_at - now()) * 1000, 0)::double precision as "waitMillis"
         from countersign.exporters where name = $1`,
        [name]
      )
    }

    const ours = "name = $1 and lease = $2 and run = $3"
    const fenced = <Row>(text: string, ...values: ReadonlyArray<unknown>): Fenced<Row> =>
      Effect.flatMap(database.query<Row>(text, [name, token, taken.run, ...values]), ([row]) =>
        row === undefined ? new Superseded() : Effect.succeed(row)
      )
    const set = (changes: string, ...values: ReadonlyArray<unknown>): Fenced<{ paused: boolean }> =>
      fenced(`update countersign.exporters set ${changes} where ${ours} returning paused`, ...values)

    const renew = Effect.gen(function* () {
      yield* Effect.sleep(renewEvery)
      const now = performance.now()
      const { paused } = yield* Effect.timeoutFail(despiteRaces(set(`lease_until = now() + ${leaseTerm}`)), {
        duration: Math.max(askedAt + trustedMillis - now, 0),
        onTimeout: () => new Superseded()
      })
      askedAt = now
      if (paused) return yield* new Superseded()
    })

    return {
      ...taken,
      keep: Effect.forever(renew),
      check: Effect.map(
        fenced<{ skipped: ReadonlyArray<string> }>(
          `select skipped::text[] from countersign.exporters where ${ours} and not paused and lease_until > now()`
        ),
        ({ skipped }) => skipped
      ),
      succeeded: set(noSetback),
      cleared: set("must_clear = false"),
      failed: ({ message, waitMillis, askedToWait, pause }) =>
        set(
          `failures = failures + 1, last_error = $4, failed_at = now(), asked_to_wait = $6, paused = paused or $7,
           next_attempt_at = now() + $5 * interval '1 millisecond'`,
          message,
          waitMillis,
          askedToWait,
          pause
        ).pipe(despiteRaces)
    }
  })
