import { DurationUpTo, Unavailable } from "@countersign/model"
import { type Duration, Effect, Redacted, Schema, type Scope } from "effect"
import pg from "pg"
import { ServerClient } from "./Client.js"
import { openEmbedded } from "./embedded/index.js"
import { watchForSilence } from "./Silence.js"

export interface DatabaseOptions {
  /** A Postgres server, version 15 or later. Without one, the embedded database is used. */
  readonly databaseUrl?: string | Redacted.Redacted | undefined
  /** Where the embedded database keeps its files. The default is `.countersign`. */
  readonly dataDir?: string | undefined
  /** The size of the pool. The default is 10. */
  readonly maxConnections?: number | undefined
  /** By default, statements are prepared unless a connection pooler is found between us and the server. */
  readonly preparedStatements?: boolean | undefined
  /** How long a statement may get no answer while Postgres is not at work on it. The default is 10 seconds. */
  readonly silenceTimeout?: Duration.DurationInput | undefined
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
    ? Effect.succeed({ Client: ServerClient, connectionString, connectionTimeoutMillis: 30_000, keepAlive: true })
    : unreachable("The database URL must start with postgres:// or postgresql://.")
}

const decodeSilence = Schema.decode(DurationUpTo("1 hour").pipe(Schema.greaterThanOrEqualTo(100)))

export const silenceMillisOf = ({ silenceTimeout }: DatabaseOptions): Effect.Effect<number, Unavailable> =>
  Effect.mapError(decodeSilence(silenceTimeout ?? "10 seconds"), () =>
    unreachable('silenceTimeout, or COUNTERSIGN_SILENCE_TIMEOUT, must be a duration from "100 millis" to "1 hour".')
  )

/** When it closes, a connection that is still in use gets `silenceMillis` to come back. */
export const makePool = (
  config: pg.PoolConfig,
  { max = 10, silenceMillis }: Readonly<{ max: number | undefined; silenceMillis: number }>
): Effect.Effect<pg.Pool, never, Scope.Scope> =>
  Effect.gen(function* () {
    const clients = new Set<pg.Client>()
    const pool = new pg.Pool({ fallback_application_name: "countersign", ...config, max })
      // A connection that dies emits an error, which ends the process if no one listens. Whoever was using it
      // also gets a failed statement, so there is nothing more to do here.
      .on("error", ignore)
      .on("connect", (client) => clients.add(client.on("error", ignore).once("end", () => clients.delete(client))))
    if (config.Client !== undefined) watchForSilence(pool, silenceMillis)
    yield* Effect.addFinalizer(() =>
      Effect.async((resume) => {
        const timer = setTimeout(() => {
          for (const { connection } of clients) connection.stream.destroy(new Error("the ledger was closed"))
          resume(Effect.void)
        }, silenceMillis)
        pool.end(() => resume(Effect.sync(() => clearTimeout(timer))))
      })
    )
    return pool
  })
