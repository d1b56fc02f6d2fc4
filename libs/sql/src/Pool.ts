import { DurationUpTo, errorText, Unavailable } from "@countersign/model"
import { type Duration, Effect, type Redacted, Schema, type Scope } from "effect"
import pg from "pg"
import { SqlFailure } from "./Driver.js"
import { openEmbedded } from "./embedded/index.js"
import { watchForSilence } from "./Silence.js"
import { ownTypes } from "./Types.js"
import { serverConfigOf } from "./Url.js"

export interface DatabaseOptions {
  /** A Postgres server, version 15 or later. Without one, the embedded database is used. */
  readonly databaseUrl?: string | Redacted.Redacted | undefined
  /** A streaming standby of that server, for lists of entries, search and reports. They are never stale for it. */
  readonly replicaUrl?: string | Redacted.Redacted | undefined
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
  return serverConfigOf(databaseUrl, "The database URL")
}

const decodeSilence = Schema.decode(DurationUpTo("1 hour").pipe(Schema.greaterThanOrEqualTo(100)))

export const silenceMillisOf = ({ silenceTimeout }: DatabaseOptions = {}): Effect.Effect<number, Unavailable> =>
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

/** A connection that is in no one's pool, until the scope closes. */
export const connectAlone = (
  config: pg.PoolConfig,
  silenceMillis: number
): Effect.Effect<pg.PoolClient, SqlFailure, Scope.Scope> =>
  Effect.flatMap(makePool(config, { max: 1, silenceMillis }), (pool) =>
    Effect.acquireRelease(
      Effect.tryPromise({ try: () => pool.connect(), catch: (cause) => new SqlFailure({ stage: "connect", cause }) }),
      (client) => Effect.sync(() => client.release(true))
    )
  )

/** The same for another database than the ledger's, with our own type parsers. `subject` names the URL in errors. */
export const connectElsewhere = (
  url: Redacted.Redacted,
  subject: string,
  applicationName: string
): Effect.Effect<pg.PoolClient, Unavailable, Scope.Scope> =>
  Effect.flatMap(Effect.all([serverConfigOf(url, subject), silenceMillisOf()]), ([config, silenceMillis]) =>
    Effect.mapError(
      connectAlone({ ...config, types: ownTypes, fallback_application_name: applicationName }, silenceMillis),
      ({ cause }) => unreachable(errorText(cause))
    )
  )
