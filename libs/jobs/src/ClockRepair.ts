// Leases and waits are times on the database's clock. One that was set while that clock was ahead would last until the
// clock got there again.
import { leaseTerm } from "@countersign/export"
import type { Unavailable } from "@countersign/model"
import { Database, outboxSchema } from "@countersign/sql"
import { Effect } from "effect"

/** Far more than a time that was just written can be ahead of this statement's. */
const ahead = "now() + interval '5 seconds'"

const jobs = `${outboxSchema}._private_jobs`

/** Each of these is written whenever anything below is, and is cheap to look at. */
const anySign = `select (select max(occurred_at) from countersign.entries) > ${ahead}
  or exists (select from countersign.workers where greatest(seen_at, steady_since) > ${ahead})
  or exists (select from countersign.exporters where lease_until > now() + interval '1 minute' or failed_at > ${ahead})
  as found`

/** A lease is cut to its term and not ended, since its holder may be alive. */
const repairs = [
  `update countersign.exporters set lease_until = now() + ${leaseTerm} where lease_until > ${ahead} + ${leaseTerm}`,
  `update countersign.exporters set failed_at = now(), next_attempt_at = now() + (next_attempt_at - failed_at)
   where failed_at > ${ahead}`,
  `update countersign.workers set seen_at = now(), steady_since = now() where greatest(seen_at, steady_since) > ${ahead}`,
  `update ${jobs} set locked_at = now() where locked_at > ${ahead}`,
  // A job for a later time stays, since the request that it is for has its expiry on the same wrong clock.
  `update ${jobs} set run_at = now() where locked_at is null and run_at > ${ahead}
     and (run_at <= created_at or attempts > 0 and run_at > now() + interval '1 hour' + exp(least(attempts, 10)) * interval '1 second')`
]

/** `others` are the same statements for the tables of another library. */
export const repairWaits = (others: ReadonlyArray<string> = []): Effect.Effect<void, Unavailable, Database> =>
  Effect.gen(function* () {
    const { one, query } = yield* Database
    const { found } = yield* one<{ found: boolean | null }>(anySign)
    if (found) yield* Effect.forEach([...repairs, ...others], (text) => query(text))
  })
