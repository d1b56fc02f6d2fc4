import { matching } from "@countersign/ledger"
import { InvalidInput, type Position, type Timestamp, type Unavailable } from "@countersign/model"
import { type DatabaseService, parameters } from "@countersign/sql"
import { Effect } from "effect"
import type { Standing } from "./Lag.js"
import { noSetback } from "./Lease.js"

/** The entries that an exporter will now never deliver. */
export type Skipped = Readonly<{ count: number; firstId: string | null; lastId: string | null }>

const nothing: Skipped = { count: 0, firstId: null, lastId: null }
const beforeEveryId = "00000000-0000-0000-0000-000000000000"

/** The entries that wait for an exporter and meet `condition`, in which `$1` is `value`. */
const waiting = (
  database: DatabaseService,
  { occurredAt, entryId, filter }: Standing,
  condition: string,
  value: string
): Effect.Effect<Skipped, Unavailable> => {
  const { bind, values } = parameters()
  bind(value)
  const rows = `countersign.entries as e where ${condition} and ${matching(bind, filter)}
    and (e.occurred_at, e.id) > (${bind(occurredAt ?? "-infinity")}, ${bind(entryId ?? beforeEveryId)})`
  return database.one(
    `select (select count(*) from ${rows})::double precision as count,
       (select id from ${rows} order by occurred_at, id limit 1) as "firstId",
       (select id from ${rows} order by occurred_at desc, id desc limit 1) as "lastId"`,
    values
  )
}

const startRun = (
  database: DatabaseService,
  name: string,
  after: Position | undefined
): Effect.Effect<unknown, Unavailable> =>
  Effect.all([
    database.query(
      `update countersign.exporters set run = gen_random_uuid(), must_clear = true, skipped = '{}', ${noSetback}
       where name = $1`,
      [name]
    ),
    database.query("delete from countersign.checkpoints where name = $1", [name]),
    after === undefined
      ? Effect.void
      : database.query(
          `insert into countersign.checkpoints (name, filter, occurred_at, entry_id)
           select name, filter, $2, $3 from countersign.exporters where name = $1`,
          [name, after.time, after.id]
        )
  ])

export const resetToStart = (database: DatabaseService, { name }: Standing): Effect.Effect<Skipped, Unavailable> =>
  Effect.as(startRun(database, name, undefined), nothing)

/** Only entries before `horizon` are all known, so only they can be counted as skipped. */
export const resetToTime = (
  database: DatabaseService,
  standing: Standing,
  time: Timestamp,
  horizon: Timestamp
): Effect.Effect<Skipped, InvalidInput | Unavailable> =>
  time > horizon
    ? new InvalidInput({
        field: "to",
        message: `to must not be after ${horizon}: later entries may be yet to commit, and would be skipped unrecorded.`
      })
    : Effect.zipLeft(
        waiting(database, standing, "e.occurred_at < $1", time),
        startRun(database, standing.name, { time, id: beforeEveryId })
      )

/** The checkpoint stays, so that the entries before this one in a failing batch are still delivered. */
export const resetPast = (
  database: DatabaseService,
  standing: Standing,
  entryId: string
): Effect.Effect<Skipped, InvalidInput | Unavailable> =>
  waiting(database, standing, "e.id = $1", entryId).pipe(
    Effect.filterOrFail(
      ({ count }) => count === 1,
      () => new InvalidInput({ field: "past", message: `past names no entry that waits for ${standing.name}.` })
    ),
    Effect.zipLeft(
      database.query(
        `update countersign.exporters set skipped = array_append(skipped, $2), ${noSetback} where name = $1`,
        [standing.name, entryId]
      )
    )
  )
