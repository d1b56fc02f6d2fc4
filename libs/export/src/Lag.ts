import { type EntryFilter, matching } from "@countersign/ledger"
import type { Timestamp, Unavailable } from "@countersign/model"
import { Database, parameters } from "@countersign/sql"
import { Effect } from "effect"

export interface CheckpointLag {
  readonly name: string
  /** The time of the last entry that it delivered. Null for an exporter that is at the start. */
  readonly occurredAt: Timestamp | null
  /** How many entries wait for it. Unless `exact`, there may be more. */
  readonly behind: number
  readonly exact: boolean
  /** The age of the oldest of them. */
  readonly lagSeconds: number
}

/** How far past a checkpoint to count, so that the cost does not grow with the ledger. */
const lookAhead = 10_000

/** SQL for the seconds since `time`. */
export const ageOf = (time: string): string =>
  `greatest(round(extract(epoch from clock_timestamp() - ${time}), 3), 0)::double precision`

export interface Standing extends Pick<CheckpointLag, "name" | "occurredAt"> {
  readonly entryId: string | null
  readonly filter: typeof EntryFilter.Type
}

/** Selects a Standing from `exporters as x` joined to `checkpoints as c` using the name. */
export const standingColumns = `name, countersign.rfc3339(c.occurred_at) as "occurredAt", c.entry_id as "entryId",
  coalesce(c.filter, x.filter) as filter`

export const lagOf = (standing: Standing): Effect.Effect<CheckpointLag, Unavailable, Database> =>
  Effect.gen(function* () {
    const { name, occurredAt, entryId, filter } = standing
    const { bind, values } = parameters()
    const lag = yield* (yield* Database).one<Pick<CheckpointLag, "behind" | "exact" | "lagSeconds">>(
      `select count(*) filter (where wanted)::integer as behind, count(*) < ${lookAhead} as exact,
         ${ageOf("min(occurred_at) filter (where wanted)")} as "lagSeconds"
       from (
         select e.occurred_at, ${matching(bind, filter)} as wanted from countersign.entries as e
         where ${entryId === null ? "true" : `(e.occurred_at, e.id) > (${bind(occurredAt)}, ${bind(entryId)})`}
         order by e.occurred_at, e.id limit ${lookAhead}
       ) as ahead`,
      values
    )
    return { name, occurredAt, ...lag }
  })

/** Of every checkpoint, and of every exporter that has none yet. */
export const readLags: Effect.Effect<ReadonlyArray<CheckpointLag>, Unavailable, Database> = Effect.flatMap(
  Database,
  ({ query }) =>
    query<Standing>(
      `select ${standingColumns} from countersign.exporters as x full join countersign.checkpoints as c using (name)
       order by name`
    )
).pipe(Effect.flatMap(Effect.forEach(lagOf)))
