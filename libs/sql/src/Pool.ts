import { Unavailable } from "@countersign/model"
import { Effect, Redacted, type Scope } from "effect"
import pg from "pg"
import { openEmbedded } from "./embedded/index.js"

export interface DatabaseOptions {
  /** A Postgres server, version 15 or later. Without one, the embedded database is used. */
  readonly databaseUrl?: string | Redacted.Redacted | undefined
  /** Where the embedded database keeps its files. The default is `.countersign`. */
  readonly dataDir?: string | undefined
  /** The size of the pool. The default is 10. */
  readonly maxConnections?: number | undefined
  /** By default, statements are prepared unless a connection pooler is found between us and the server. */
  readonly preparedStatements?: boolean | undefined
}

export const defaultDataDir = ".countersign"

const ignore = (): void => {}

const unreachable = (message: string): Unavailable => new Unavailable({ reason: "Unreachable", message })

export const configOf = (options: DatabaseOptions): Effect.Effect<pg.PoolConfig, Unavailable, Scope.Scope> => {
  const { databaseUrl, dataDir = defaultDataDir } = options
  if (databaseUrl === undefined) return Effect.mapError(openEmbedded(dataDir), (error) => unreachable(error.message))
  const connectionString = typeof databaseUrl === "string" ? databaseUrl : Redacted.value(databaseUrl)
  // pg takes other text for a database name, and an empty string for localhost.
  return /^(postgres(ql)?|socket):/i.test(connectionString)
    ? Effect.succeed({ connectionString, connectionTimeoutMillis: 30_000, keepAlive: true })
    : unreachable("The database URL must start with postgres:// or postgresql://.")
}

export const makePool = (config: pg.PoolConfig, max = 10): Effect.Effect<pg.Pool, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() =>
      new pg.Pool({ fallback_application_name: "countersign", ...config, max })
        // A connection that dies emits an error, which ends the process if no one listens. Whoever was using it
        // also gets a failed statement, so there is nothing more to do here.
        .on("error", ignore)
        .on("connect", (client) => client.on("error", ignore))
    ),
    (pool) => Effect.promise(() => pool.end())
  )
