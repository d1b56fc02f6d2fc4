import { derivedId, type Unavailable } from "@countersign/model"
import { Context, Effect, Layer, type Scope } from "effect"
import type pg from "pg"
import { EmbeddedError } from "./embedded/index.js"
import { toUnavailable } from "./Outage.js"
import { type DatabaseOptions, defaultDataDir, makePool } from "./Pool.js"
import { makeSessions, type Sessions, SqlFailure } from "./Sessions.js"

type Query = <Row>(text: string, values?: ReadonlyArray<unknown>) => Effect.Effect<ReadonlyArray<Row>, Unavailable>

export interface DatabaseService extends Pick<Sessions, "join" | "outside" | "inTransaction"> {
  readonly engine: "server" | "embedded"
  /** Of the embedded database, which keeps its own keys there. */
  readonly dataDir: string | undefined
  readonly serverVersion: number
  readonly pool: pg.Pool
  readonly sessions: Sessions
  /** One statement, in the current transaction if there is one. */
  readonly query: Query
  /** The same, for a statement from a small fixed set whose plan does not depend on its values. */
  readonly prepared: Query
  /** The same as `query`, with each row as an array, which is quicker for many wide rows. */
  readonly arrays: (
    text: string,
    values: ReadonlyArray<unknown>
  ) => Effect.Effect<ReadonlyArray<ReadonlyArray<unknown>>, Unavailable>
  /** For a statement that always returns one row. */
  readonly one: <Row>(text: string, values?: ReadonlyArray<unknown>) => Effect.Effect<Row, Unavailable>
  /** Succeeds only if the work was really committed. Inside another transaction it is a savepoint. */
  readonly transaction: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Unavailable, R>
  /** Waits for an exclusive lock on `name`, and holds it until the current transaction ends. */
  readonly lock: (name: string) => Effect.Effect<void, Unavailable>
  /** A transaction that begins with `lock`, in one round trip. */
  readonly underLock: <A, E, R>(name: string, effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Unavailable, R>
}

// A pooler invents the process id that it tells the client, so only a direct connection agrees with the server.
const probe = async (pool: pg.Pool): Promise<{ direct: boolean; version: number }> => {
  const client = await pool.connect()
  try {
    const { rows } = await client.query<{ pid: number; version: number }>(
      "select pg_backend_pid() as pid, current_setting('server_version_num')::integer as version"
    )
    return { direct: "processID" in client && client.processID === rows[0]?.pid, version: rows[0]?.version ?? 0 }
  } finally {
    client.release()
  }
}

const lockStatement = (name: string): string =>
  `select pg_advisory_xact_lock(x'${derivedId("lock", name).slice(16)}'::bigint)`

const make = (options: DatabaseOptions): Effect.Effect<DatabaseService, Unavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const pool = yield* makePool(options)
    const sessions = makeSessions(pool)
    // The embedded database's owner can be killed during the probe, which is safe to send to the next one.
    const server = yield* Effect.tryPromise({ try: () => probe(pool), catch: (cause) => cause }).pipe(
      Effect.retry({ times: 3, while: (cause) => cause instanceof EmbeddedError && cause.reason === "ConnectionLost" }),
      Effect.mapError((cause) => toUnavailable(new SqlFailure({ stage: "connect", cause })))
    )

    const names = new Map<string, string>()
    const nameOf = (text: string): string => {
      if (!names.has(text)) names.set(text, `countersign_${derivedId(text)}`)
      return names.get(text) as string
    }

    const rows =
      (named: boolean): Query =>
      (text, values = []) =>
        Effect.mapBoth(sessions.run({ text, values, name: named ? nameOf(text) : undefined }), {
          onFailure: toUnavailable,
          onSuccess: (result) => result.rows
        })
    const query = rows(false)
    const prepared = rows(options.preparedStatements ?? server.direct)

    return {
      engine: options.databaseUrl === undefined ? "embedded" : "server",
      dataDir: options.databaseUrl === undefined ? (options.dataDir ?? defaultDataDir) : undefined,
      serverVersion: Math.floor(server.version / 10_000),
      pool,
      sessions,
      query,
      prepared,
      arrays: (text, values) =>
        Effect.mapBoth(sessions.run({ text, values, rowMode: "array" }), {
          onFailure: toUnavailable,
          onSuccess: (result) => result.rows
        }),
      one: <Row>(text: string, values?: ReadonlyArray<unknown>) =>
        Effect.map(query<Row>(text, values), ([row]) => row as Row),
      transaction: (effect) => sessions.transaction(effect, toUnavailable),
      lock: (name) => query(lockStatement(name)),
      underLock: (name, effect) => sessions.transaction(effect, toUnavailable, lockStatement(name)),
      join: sessions.join,
      outside: sessions.outside,
      inTransaction: sessions.inTransaction
    }
  })

export class Database extends Context.Tag("countersign/Database")<Database, DatabaseService>() {
  /** Connects, whatever state the schema is in. */
  static readonly layer = (options: DatabaseOptions): Layer.Layer<Database, Unavailable> =>
    Layer.scoped(Database, make(options))
}
