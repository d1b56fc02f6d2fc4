import type { EntryFilter } from "@countersign/ledger"
import { canonicalJson, InvalidInput, type Json, type Position, Unavailable } from "@countersign/model"
import type { DatabaseService } from "@countersign/sql"
import { Effect } from "effect"

/** One spelling for filters that mean the same. */
export const filterKey = (filter: typeof EntryFilter.Type | null | undefined): string =>
  canonicalJson(
    Object.fromEntries(Object.entries(filter ?? {}).filter(([, value]) => value !== null && value !== undefined))
  )

/** Where a checkpoint stands. Resuming under another filter would skip entries, and is refused. */
export const loadPlace = (
  database: DatabaseService,
  name: string,
  filter: string
): Effect.Effect<Position | undefined, InvalidInput | Unavailable> =>
  Effect.gen(function* () {
    const [row] = yield* database.query<Position & { filter: Json }>(
      "select countersign.rfc3339(occurred_at) as time, entry_id as id, filter from countersign.checkpoints where name = $1",
      [name]
    )
    if (row === undefined || canonicalJson(row.filter) === filter) return row && { time: row.time, id: row.id }
    const message = `Checkpoint ${name} belongs to the filter ${canonicalJson(row.filter)}. Use that filter, or a new name.`
    return yield* new InvalidInput({ field: "filter", message })
  })

/** Compare-and-set. */
export const movePlace = (
  database: DatabaseService,
  name: string,
  filter: string,
  from: Position | undefined,
  to: Position
): Effect.Effect<unknown, Unavailable> =>
  Effect.filterOrFail(
    database.query(
      from === undefined
        ? `insert into countersign.checkpoints (name, occurred_at, entry_id, filter) values ($1, $2, $3, $4)
           on conflict do nothing returning 1`
        : `update countersign.checkpoints set occurred_at = $2, entry_id = $3, updated_at = now()
           where name = $1 and entry_id = $4 returning 1`,
      [name, to.time, to.id, from?.id ?? filter]
    ),
    (rows) => rows.length === 1,
    () =>
      new Unavailable({
        reason: "Contention",
        message: `Another reader is using checkpoint ${name}, and has moved it.`
      })
  )
