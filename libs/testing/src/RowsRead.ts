import type { Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"

/** By Postgres's own count: the rows of one of our tables, and of its indexes, that scans return during `work`. */
export const rowsRead = <A, E, R>(
  table: string,
  work: Effect.Effect<A, E, R>
): Effect.Effect<{ readonly value: A; readonly rows: number }, E | Unavailable, R | Database> =>
  Effect.flatMap(Database, ({ one, transaction }) => {
    const count = one<{ rows: number }>(
      `select sum(pg_stat_get_xact_tuples_returned(oid))::integer as rows from pg_class
       where oid = $1::regclass or oid in (select indexrelid from pg_index where indrelid = $1::regclass)`,
      [`countersign.${table}`]
    )
    return Effect.map(transaction(Effect.all([count, work, count])), ([before, value, after]) => ({
      value,
      rows: after.rows - before.rows
    }))
  })
