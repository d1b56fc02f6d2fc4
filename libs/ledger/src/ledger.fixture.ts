import { Database, type DatabaseOptions } from "@countersign/sql"
import { start } from "@countersign/testing"
import { Chunk, Effect, Stream } from "effect"
import pg from "pg"
import { vi } from "vitest"
import { type EntryQuery, LedgerStore, type TailOptions } from "./LedgerStore.js"

export const openLedger = async (options?: DatabaseOptions) => {
  const { run, fail } = await start({}, options)
  const [ledger, database] = await run(Effect.all([LedgerStore, Database]))
  return {
    run,
    fail,
    ledger,
    database,
    targets: async (query?: EntryQuery) =>
      (await run(ledger.list({ order: "asc", ...query }))).data.map(({ targetId }) => targetId),
    tailed: async (tail?: TailOptions) => Chunk.toArray(await run(Stream.runCollect(ledger.tail(tail)))),
    /** The effect's result, and all that the driver was asked to send meanwhile. */
    statementsOf: async <A, E>(effect: Effect.Effect<A, E>) => {
      const query = vi.spyOn(pg.Client.prototype, "query")
      try {
        return [await run(effect), query.mock.calls.map(([config]) => config as unknown as pg.QueryConfig)] as const
      } finally {
        query.mockRestore()
      }
    },
    /** Writes rows past the stamp, so that their times can be chosen. `select` gives id, occurred_at and target_id. */
    backdate: (select: string) =>
      run(
        database.query(`
          alter table countersign.entries disable trigger stamp;
          insert into countersign.entries (id, occurred_at, target_id, target_type, action_name, principal_type, principal_id)
          select *, 'booking', 'booking.update', 'user', 'u1' from (${select}) as chosen;
          alter table countersign.entries enable trigger stamp`)
      )
  }
}
