import { derivedId, Unavailable } from "@countersign/model"
import { Context, Effect, Layer, type Scope } from "effect"
import type pg from "pg"
import { EmbeddedError } from "./embedded/index.js"
import type { Query } from "./Fragments.js"
import { toUnavailable } from "./Outage.js"
import { configOf, connectAlone, type DatabaseOptions, defaultDataDir, makePool, silenceMillisOf } from "./Pool.js"
import { makeConnections, type Connections } from "./Connections.js"
import { SqlFailure, type Statement } from "./Driver.js"
import { makeReplicaReads } from "./Replica.js"
import type { Deadline } from "./Tenure.js"
import { type InTurn, makeTurns } from "./Turns.js"
import { ownTypes as types } from "./Types.js"
import { serverConfigOf } from "./Url.js"

type Run = <Row>(text: string, values?: ReadonlyArray<unknown>) => Effect.Effect<ReadonlyArray<Row>, Unavailable>

export interface CallTerms {
  /** Taken together with BEGIN, one group after the other. */
  readonly locks: ReadonlyArray<ReadonlyArray<string>>
  readonly deadline: Deadline
  /** Told how the outermost COMMIT went, even if the caller has been interrupted meanwhile. */
  readonly onCommit: (error: Unavailable | undefined) => void
}

export interface DatabaseService extends Pick<Connections, "join" | "outside" | "inTransaction"> {
  readonly engine: "server" | "embedded"
  /** Of the embedded database, which keeps its own keys there. */
  readonly dataDir: string | undefined
  /** The time in milliseconds, for a step that may send no statement. In a test's database it moves with that one's. */
  readonly now: () => number
  readonly serverVersion: number
  /** Whether a connection pooler was found between us and the server. */
  readonly pooled: boolean
  readonly pool: pg.Pool
  /** A connection beside the pool's, until the scope closes. */
  readonly connectApart: Effect.Effect<pg.PoolClient, Unavailable, Scope.Scope>
  readonly connections: Connections
  /**
   * This database for a heavy read, on which no decision rests. Its statements see all that has been committed by now.
   * Each goes to the replica if that has come as far, and otherwise, as in a transaction, to the primary.
   */
  readonly reader: Effect.Effect<DatabaseService>
  /** One statement, in the current transaction if there is one. */
  readonly query: Run
  /** The same, for a statement from a small fixed set whose plan does not depend on its values. */
  readonly prepared: Run
  /** The same, for a statement that is made only once a connection is free to send it. */
  readonly preparedLate: <Row>(make: () => Query) => Effect.Effect<ReadonlyArray<Row>, Unavailable>
  /** The same as `query`, with each row as an array, which is quicker for many wide rows. */
  readonly arrays: (
    text: string,
    values: ReadonlyArray<unknown>
  ) => Effect.Effect<ReadonlyArray<ReadonlyArray<unknown>>, Unavailable>
  /** For a statement that always returns one row. */
  readonly one: <Row>(text: string, values?: ReadonlyArray<unknown>) => Effect.Effect<Row, Unavailable>
  /** Succeeds only if the work was really committed. Inside another transaction it is a savepoint. */
  readonly transaction: <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Unavailable, R>
  /** Waits for an exclusive lock on each name, and holds them until the current transaction ends. */
  readonly lock: (...names: ReadonlyArray<string>) => Effect.Effect<void, Unavailable>
  /** A transaction that begins with `lock`, in one round trip. With no names, there is no transaction either. */
  readonly underLocks: <A, E, R>(
    names: ReadonlyArray<string>,
    effect: Effect.Effect<A, E, R>
  ) => Effect.Effect<A, E | Unavailable, R>
  /** A transaction that never commits past its deadline, and that Postgres ends soon after it. */
  readonly forCall: <A, E, R>(terms: CallTerms, effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E | Unavailable, R>
  /**
   * For work that will wait for these locks: one in this process does so at a time, and the rest hold no connection
   * meanwhile. Inside a transaction it does nothing, since Postgres could not see a deadlock that ran through here.
   */
  readonly inTurn: InTurn
}

// A pooler invents the process id that it tells the client, so only a direct connection agrees with the server.
const probe = async (pool: pg.Pool): Promise<{ direct: boolean; version: number; onLinux: boolean }> => {
  const client = await pool.connect()
  try {
    const { rows } = await client.query<{ pid: number; version: number; onLinux: boolean }>({
      types,
      text: `select pg_backend_pid() as pid, current_setting('server_version_num')::integer as version,
         version() like '%linux%' as "onLinux"`
    })
    const { pid, ...server } = rows[0] as (typeof rows)[number]
    return { direct: "processID" in client && client.processID === pid, ...server }
  } finally {
    client.release()
  }
}

/** In one order, so that two callers who want the same locks cannot each hold one of them. */
const lockStatement = (names: ReadonlyArray<string>): string =>
  `select ${names
    .map((name) => `pg_advisory_xact_lock(x'${derivedId("lock", name).slice(16)}'::bigint)`)
    .sort()
    .join(", ")}`

interface Source extends Pick<DatabaseService, "engine" | "dataDir" | "now"> {
  readonly config: pg.PoolConfig
  readonly replica?: pg.PoolConfig | undefined
}

export const makeDatabase = (
  { config, replica, ...source }: Source,
  options: DatabaseOptions = {}
): Effect.Effect<DatabaseService, Unavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const silenceMillis = yield* silenceMillisOf(options)
    const pool = yield* makePool(config, { max: options.maxConnections, silenceMillis })
    // The embedded database's owner can be killed during the probe, which is safe to send to the next one.
    const server = yield* Effect.tryPromise({ try: () => probe(pool), catch: (cause) => cause }).pipe(
      Effect.retry({ times: 3, while: (cause) => cause instanceof EmbeddedError && cause.reason === "ConnectionLost" }),
      Effect.mapError((cause) => toUnavailable(new SqlFailure({ stage: "connect", cause })))
    )

    const bounds = source.engine === "server" ? { idleMillis: 3 * silenceMillis, onLinux: server.onLinux } : undefined
    const connections = makeConnections(pool, bounds)
    const inTurn = makeTurns()

    const names = new Map<string, string>()
    const nameOf = (text: string): string => {
      if (!names.has(text)) names.set(text, `countersign_${derivedId(text)}`)
      return names.get(text) as string
    }

    type Statements = Pick<DatabaseService, "query" | "prepared" | "preparedLate" | "arrays" | "one">

    const statementsOn = (run: Connections["run"], prepares: boolean): Statements => {
      const rowsOf = <Row>(make: () => Statement): Effect.Effect<ReadonlyArray<Row>, Unavailable> =>
        Effect.matchEffect(run(make), {
          onFailure: (failure) => Effect.fail(toUnavailable(failure)),
          onSuccess: ({ rows }) => Effect.succeed(rows)
        })
      const named = ({ text, values }: Query): Statement => ({
        text,
        values,
        types,
        name: prepares ? nameOf(text) : undefined
      })
      const query: Run = (text, values = []) => rowsOf(() => ({ text, values, types }))
      return {
        query,
        prepared: (text, values = []) => rowsOf(() => named({ text, values })),
        preparedLate: (make) => rowsOf(() => named(make())),
        arrays: (text, values) => rowsOf(() => ({ text, values, types, rowMode: "array" })),
        one: <Row>(text: string, values?: ReadonlyArray<unknown>) =>
          Effect.map(query<Row>(text, values), ([row]) => row as Row)
      }
    }
    const statements = statementsOn(connections.run, options.preparedStatements ?? server.direct)
    const { query } = statements

    const replicaPool = replica && (yield* makePool(replica, { max: options.maxConnections, silenceMillis }))
    const replicaReads = replicaPool && makeReplicaReads(connections, makeConnections(replicaPool, bounds))

    const database: DatabaseService = {
      ...source,
      ...statements,
      serverVersion: Math.floor(server.version / 10_000),
      pooled: !server.direct,
      pool,
      connectApart: Effect.mapError(connectAlone(config, silenceMillis), toUnavailable),
      connections,
      reader: replicaReads
        ? Effect.map(replicaReads, (run) => ({ ...database, ...statementsOn(run, false) }))
        : Effect.sync(() => database),
      transaction: (effect) => connections.transaction(effect, toUnavailable, { own: true }),
      lock: (...names) => (names.length === 0 ? Effect.void : query(lockStatement(names))),
      underLocks: (names, effect) =>
        names.length === 0
          ? effect
          : connections.transaction(effect, toUnavailable, { own: true, first: [lockStatement(names)] }),
      forCall: ({ locks, deadline, onCommit }, effect) =>
        connections.transaction(effect, toUnavailable, {
          first: locks.filter((names) => names.length > 0).map(lockStatement),
          deadline,
          onCommit: (failure) => onCommit(failure && toUnavailable(failure))
        }),
      inTurn: (names, effect) =>
        names.length === 0
          ? effect
          : Effect.flatMap(connections.inTransaction, (inside) => (inside ? effect : inTurn(names, effect))),
      join: connections.join,
      outside: connections.outside,
      inTransaction: connections.inTransaction
    }
    return database
  })

/** A read does not wait long for a connection there, since the primary can answer it. */
const replicaOf = ({ databaseUrl, replicaUrl }: DatabaseOptions): Effect.Effect<Source["replica"], Unavailable> => {
  if (replicaUrl === undefined) return Effect.succeed(undefined)
  return databaseUrl === undefined
    ? new Unavailable({ reason: "Unreachable", message: "replicaUrl needs databaseUrl, which names its primary." })
    : Effect.map(serverConfigOf(replicaUrl, "The replica's URL"), (config) => ({
        ...config,
        connectionTimeoutMillis: 2000
      }))
}

const sourceOf = (options: DatabaseOptions): Effect.Effect<Source, Unavailable, Scope.Scope> =>
  Effect.zipWith(replicaOf(options), configOf(options), (replica, config) => ({
    config,
    replica,
    engine: options.databaseUrl === undefined ? "embedded" : "server",
    dataDir: options.databaseUrl === undefined ? (options.dataDir ?? defaultDataDir) : undefined,
    now: () => Date.now()
  }))

export class Database extends Context.Tag("countersign/Database")<Database, DatabaseService>() {
  /** Connects, whatever state the schema is in. */
  static readonly layer = (options: DatabaseOptions): Layer.Layer<Database, Unavailable> =>
    Layer.scoped(
      Database,
      Effect.flatMap(sourceOf(options), (source) => makeDatabase(source, options))
    )
}
