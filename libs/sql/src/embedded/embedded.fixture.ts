import { Effect, Exit, Logger, LogLevel, Scope } from "effect"
import pg from "pg"
import { type EmbeddedOptions, openEmbedded } from "./index.js"

export const range = (length: number) => Array.from({ length }, (_, at) => at)

export const open = async (dataDir: string, options?: EmbeddedOptions) => {
  const scope = Effect.runSync(Scope.make())
  const config = await openEmbedded(dataDir, options).pipe(
    Scope.extend(scope),
    Logger.withMinimumLogLevel(LogLevel.Error),
    Effect.runPromise
  )
  const pool = new pg.Pool({ ...config, max: 8 })
  pool.on("error", () => undefined).on("connect", (client) => client.on("error", () => undefined))
  const client = async () => {
    const client = new pg.Client(config).on("error", () => undefined)
    await client.connect()
    return client
  }
  const close = async () => {
    await pool.end()
    await Effect.runPromise(Scope.close(scope, Exit.void))
  }
  return { pool, client, close }
}

export const heardBy = (client: pg.Client) => {
  const heard: Array<string> = []
  client.on("notification", ({ channel, payload }) => heard.push(`${channel}=${payload}`))
  return heard
}
