// What is wrong with the database although it answers. `status`, `doctor`, the gauges and the worker's log all say this.
import { readTimeline } from "@countersign/export"
import type { Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Duration, Effect } from "effect"

export const warningCodes = ["standby", "read_only", "disk_full", "stamps_ahead", "new_timeline", "went_back"] as const

export interface DatabaseWarning {
  readonly code: (typeof warningCodes)[number]
  /** The cause and its remedy. */
  readonly message: string
}

interface Facts {
  readonly standby: boolean
  readonly readOnly: boolean
  readonly diskFull: boolean
  readonly secondsAhead: number | null
}

/** Less than this is an ordinary correction of a clock. */
const toleratedSeconds = 5

const recover = "Run `countersign recover --export FOLDER`, with an export that was kept elsewhere."

export const readWarnings: Effect.Effect<ReadonlyArray<DatabaseWarning>, Unavailable, Database> = Effect.gen(
  function* () {
    const database = yield* Database
    const { standby, readOnly, diskFull, secondsAhead } = yield* database.one<Facts>(
      `select pg_is_in_recovery() as standby, current_setting('transaction_read_only')::boolean as "readOnly",
         countersign.disk_is_full() as "diskFull",
         (select round(extract(epoch from max(occurred_at) - clock_timestamp()))::double precision
          from countersign.entries) as "secondsAhead"`
    )
    const { changed, lostEntryId } = yield* readTimeline(database)
    const messages: Record<DatabaseWarning["code"], string | false> = {
      standby:
        standby &&
        "The database is a read-only standby, so nothing can be recorded. Connect to the primary, or promote this one.",
      read_only:
        readOnly &&
        !standby &&
        "The database is read-only, so nothing can be recorded. Turn default_transaction_read_only off. " +
          "A managed service turns it on when the disk is nearly full.",
      disk_full: diskFull && "The database's disk is full, so writes fail. Give it more space.",
      stamps_ahead:
        secondsAhead !== null &&
        secondsAhead > toleratedSeconds &&
        `Stamps are ${Duration.format(Duration.seconds(secondsAhead))} ahead of the database's clock, which is behind or was once ahead. ` +
          "Check that clock. Until it catches up, new entries get later times than the true ones, and deadlines pass late.",
      new_timeline:
        changed && !standby && `The database has had a failover or a restore, which can lose entries. ${recover}`,
      went_back:
        lostEntryId !== null &&
        `The ledger has gone back: it lacks entry ${lostEntryId}, which an exporter has delivered. ${recover}`
    }
    return warningCodes.flatMap((code) => (messages[code] === false ? [] : [{ code, message: messages[code] }]))
  }
)

/** Logs each warning when it first appears. */
export const makeWarner = (): Effect.Effect<void, Unavailable, Database> => {
  let known: ReadonlyArray<DatabaseWarning> = []
  return Effect.flatMap(readWarnings, (warnings) => {
    const fresh = warnings.filter(({ code }) => !known.some((each) => each.code === code))
    known = warnings
    return Effect.forEach(fresh, ({ message }) => Effect.logWarning(message), { discard: true })
  })
}
