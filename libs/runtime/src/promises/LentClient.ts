import { Unavailable } from "@countersign/model"
import { Database, toUnavailable } from "@countersign/sql"
import { Effect } from "effect"
import pg from "pg"
import type { Run } from "./Bridge.js"

const misuse = (message: string): Unavailable => new Unavailable({ reason: "Transaction", message })

const statement = (
  { name: _, ...config }: pg.QueryConfig,
  values: Array<unknown> | undefined
): Effect.Effect<pg.QueryResult, unknown, Database> =>
  Effect.gen(function* () {
    const { connections } = yield* Database
    if (!(yield* connections.inTransaction)) {
      return yield* misuse('Only a tool with effect: "database" has a client. An executor gives one to its callbacks.')
    }
    return yield* Effect.mapError(connections.runForeign({ ...config, ...(values && { values }) }), (failure) =>
      failure.stage === "statement" ? failure.cause : toUnavailable(failure)
    )
  })

/**
 * Stands in for a `pg` client in the transaction of `run`. The real connection is never lent, because it goes back to
 * the pool while a handler that is past its deadline may still be using it.
 */
export const lendClient = (run: Run<Database>): pg.PoolClient => {
  const client = {
    query: (query: string | pg.QueryConfig, values?: Array<unknown>, done?: unknown) => {
      if (done !== undefined || typeof values === "function" || (typeof query === "object" && "submit" in query)) {
        throw misuse("This client takes neither callbacks nor cursors. Await client.query(text, values).")
      }
      return run(statement(typeof query === "string" ? { text: query } : query, values))
    },
    release: () => {},
    escapeIdentifier: pg.escapeIdentifier,
    escapeLiteral: pg.escapeLiteral
  }
  // Drizzle and most data access code ask for the whole type, and use only `query`.
  return client as pg.PoolClient
}
