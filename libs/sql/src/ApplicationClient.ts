import { errorText } from "@countersign/model"
import * as Reactivity from "@effect/experimental/Reactivity"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as SqlClient from "@effect/sql/SqlClient"
import type { Connection } from "@effect/sql/SqlConnection"
import { SqlError } from "@effect/sql/SqlError"
import * as Statement from "@effect/sql/Statement"
import { Chunk, Context, Effect, Layer, Option, Stream } from "effect"
import type pg from "pg"
import { Database } from "./Database.js"
import { makeListen } from "./Listener.js"
import { sqlStateOf, toUnavailable } from "./Outage.js"
import type { Connections } from "./Connections.js"
import type { SqlFailure } from "./Driver.js"

// A statement's error goes into its span with its cause, and the text of a data exception quotes the value.
const withoutValue = (cause: unknown): unknown =>
  sqlStateOf(cause)?.startsWith("22")
    ? Object.assign(new Error(`A value is not valid for its type (${sqlStateOf(cause)})`), cause)
    : cause

const messageOf = (failure: SqlFailure): string => {
  if (failure.stage !== "statement") return errorText(failure.cause)
  const { reason, message } = toUnavailable(failure)
  return reason === "ConnectionLost" ? message : "Failed to execute statement"
}

const toSqlError = (failure: SqlFailure): SqlError =>
  new SqlError({ cause: withoutValue(failure.cause), message: messageOf(failure) })

let cursors = 0

const connectionOver = (connections: Connections, pooled: SqlClient.SqlClient): Connection => {
  const executeRaw = (text: string, values: ReadonlyArray<unknown>): Effect.Effect<pg.QueryResult, SqlError> =>
    Effect.mapError(connections.runForeign({ text, values }), toSqlError)

  const execute: Connection["execute"] = (text, values) =>
    Effect.map(executeRaw(text, values), (result: pg.QueryResult | Array<pg.QueryResult>) =>
      Array.isArray(result) ? result.map(({ rows }) => rows) : result.rows
    )

  // An SQL cursor leaves the connection free between fetches, so the consumer can run statements of its own.
  const streamInTransaction = (text: string, values: ReadonlyArray<unknown>): Stream.Stream<unknown, SqlError> => {
    const cursor = `countersign_cursor_${cursors++}`
    const fetch = executeRaw(`fetch 128 from ${cursor}`, []).pipe(
      Effect.mapError(Option.some),
      Effect.flatMap(({ rows }) =>
        rows.length > 0 ? Effect.succeed(Chunk.fromIterable(rows)) : Effect.fail(Option.none())
      )
    )
    return Stream.acquireRelease(executeRaw(`declare ${cursor} no scroll cursor for ${text}`, values), () =>
      Effect.ignore(executeRaw(`close ${cursor}`, []))
    ).pipe(Stream.flatMap(() => Stream.repeatEffectChunkOption(fetch)))
  }

  return {
    execute,
    executeRaw,
    executeUnprepared: execute,
    executeValues: (text, values) =>
      Effect.mapBoth(connections.runForeign({ text, values, rowMode: "array" }), {
        onFailure: toSqlError,
        onSuccess: ({ rows }) => rows
      }),
    executeStream: (text, values) =>
      Stream.unwrap(
        Effect.map(connections.inTransaction, (inside) =>
          inside ? streamInTransaction(text, values) : pooled.unsafe(text, values).stream
        )
      )
  }
}

/**
 * The application's SqlClient: @effect/sql-pg's statements on Countersign's pool and transactions, so that a domain
 * write and its entry commit together.
 */
export const applicationClientLayer: Layer.Layer<SqlClient.SqlClient | PgClient.PgClient, never, Database> =
  Layer.scopedContext(
    Effect.gen(function* () {
      const database = yield* Database
      const { pool, connections } = database
      const pooled = yield* Effect.orDie(PgClient.fromPool({ acquire: Effect.succeed(pool) }))
      const sql = Statement.make(
        Effect.succeed(connectionOver(connections, pooled)),
        PgClient.makeCompiler(),
        [["db.system.name", "postgresql"]],
        undefined
      )
      const client: PgClient.PgClient = Object.assign(sql, { ...pooled, ...sql } as PgClient.PgClient, {
        safe: sql,
        listen: yield* makeListen(database),
        withoutTransforms: () => client,
        withTransaction: <R, E, A>(effect: Effect.Effect<A, E, R>) => connections.transaction(effect, toSqlError),
        // The originals mangle arrays, strings and null, and send NOTIFY with a parameter that it cannot take.
        json: (value: unknown) => sql`${JSON.stringify(value)}::jsonb`,
        notify: (channel: string, payload: string) => Effect.asVoid(sql`select pg_notify(${channel}, ${payload})`)
      })
      return Context.make(SqlClient.SqlClient, client).pipe(Context.add(PgClient.PgClient, client))
    })
  ).pipe(Layer.provide(Reactivity.layer))
