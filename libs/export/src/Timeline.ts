// Whether the database has been through a failover or a restore that no one has looked into.
import { hasPosition } from "@countersign/ledger"
import type { Position, Unavailable } from "@countersign/model"
import type { DatabaseService } from "@countersign/sql"
import { Effect } from "effect"

export interface Timeline {
  readonly id: string
  /** It is the one that the ledger began on. */
  readonly first: boolean
  /** It is not the one that `recover` last ran on, or that the ledger began on. */
  readonly changed: boolean
  /** An entry that an exporter has delivered, and that the ledger lacks. */
  readonly lostEntryId: string | null
}

export const readTimeline = (database: DatabaseService): Effect.Effect<Timeline, Unavailable> =>
  database.one(
    `select id, id = first_id as first, id <> recovered_id as changed, lost_entry_id as "lostEntryId"
     from countersign.timeline, countersign.timeline_id() as id`
  )

/** Whether the ledger still has an entry that was delivered. If not, `status` says so until `recover` has run. */
export const survives = (database: DatabaseService, place: Position): Effect.Effect<boolean, Unavailable> =>
  Effect.tap(hasPosition(database, place), (known) =>
    known
      ? Effect.void
      : Effect.zipRight(
          database.query("update countersign.timeline set lost_entry_id = $2 where recovered_until < $1", [
            place.time,
            place.id
          ]),
          Effect.logWarning(`The ledger has gone back: it lacks entry ${place.id}, which was delivered.`)
        )
  )
