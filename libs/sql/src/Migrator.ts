import { readdirSync, readFileSync } from "node:fs"
import { errorText, sha256, Unavailable } from "@countersign/model"
import { Effect, Schedule } from "effect"
import { Database } from "./Database.js"
import { outboxSchema } from "./Outbox.js"

interface Migration {
  readonly version: number
  readonly name: string
  readonly checksum: string
}

// The build copies the folder next to the bundle.
const folder = new URL(import.meta.url.endsWith(".ts") ? "../../../migrations/" : "./migrations/", import.meta.url)

const shipped = (): ReadonlyArray<Migration & { readonly text: string }> =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".sql"))
    .sort()
    .map((name) => {
      // git may check files out with CRLF, which must not count as another migration.
      const text = readFileSync(new URL(name, folder), "utf8").replaceAll("\r\n", "\n")
      return { version: Number.parseInt(name), name, checksum: sha256(text), text }
    })

const schemaProblem = (message: string): Unavailable => new Unavailable({ reason: "Schema", message })

const applied = Effect.gen(function* () {
  const database = yield* Database
  // Asked of pg_tables and not to_regclass, whose cache can miss a table that was made while we waited for the lock.
  const tables = yield* database.query(
    "select from pg_tables where schemaname = 'countersign' and tablename = 'migrations'"
  )
  if (tables.length === 0) return []
  return yield* database.query<Migration>("select version, name, checksum from countersign.migrations order by version")
})

/** The shipped migrations that the database lacks. Fails if it has one that this program does not know. */
const pending = Effect.gen(function* () {
  const { serverVersion } = yield* Database
  if (serverVersion < 15) return yield* schemaProblem(`Countersign needs Postgres 15 or later, not ${serverVersion}.`)
  const known = shipped()
  const done = yield* applied
  for (const [at, migration] of done.entries()) {
    if (at >= known.length) {
      return yield* schemaProblem(
        `The database has schema version ${done.length}, and this program knows only ${known.length}. Upgrade countersign.`
      )
    }
    if (known[at]?.checksum !== migration.checksum) {
      return yield* schemaProblem(`The database was migrated with another ${migration.name} than this program has.`)
    }
  }
  return known.slice(done.length)
})

// graphile-worker migrates on a connection of its own, so it cannot run under our lock: the embedded database has
// only one session. It settles most races itself, and a loser that it does not catch finds the work done next time.
const migrateOutbox = Effect.flatMap(Database, ({ pool }) =>
  Effect.tryPromise({
    try: async () => {
      const { Logger, runMigrations } = await import("graphile-worker")
      await runMigrations({ pgPool: pool, schema: outboxSchema, logger: new Logger(() => () => {}) })
    },
    catch: (cause) => schemaProblem(`Cannot migrate the job queue: ${errorText(cause)}`)
  }).pipe(Effect.retry({ times: 3, schedule: Schedule.jittered(Schedule.spaced("200 millis")) }))
)

export interface Migrated {
  readonly version: number
  /** The files that this run applied. */
  readonly applied: ReadonlyArray<string>
}

/** Brings the schema up to date, all or nothing. Any number of processes may run it at once. */
export const migrate: Effect.Effect<Migrated, Unavailable, Database> = Effect.gen(function* () {
  const database = yield* Database
  yield* pending
  yield* migrateOutbox
  return yield* database.transaction(
    Effect.gen(function* () {
      // Whoever waits for the lock must see what its holder committed.
      yield* database.query("set transaction isolation level read committed")
      yield* database.lock("migrate")
      const todo = yield* pending
      if (todo[0]?.version === 1) {
        yield* database.query(`
          create schema if not exists countersign;
          create table countersign.migrations (
            version integer primary key,
            name text not null,
            checksum text not null,
            applied_at timestamptz not null default now()
          )`)
      }
      for (const { version, name, checksum, text } of todo) {
        yield* database.query(text)
        yield* database.query("insert into countersign.migrations values ($1, $2, $3)", [version, name, checksum])
      }
      return { version: shipped().length, applied: todo.map(({ name }) => name) }
    })
  )
})

/** Migrates the embedded database. A server is never changed in passing: it must have been migrated already. */
export const ensureSchema: Effect.Effect<number, Unavailable, Database> = Effect.gen(function* () {
  const { engine } = yield* Database
  const todo = yield* pending
  if (todo.length === 0) return shipped().length
  if (engine === "embedded") return (yield* migrate).version
  const state = todo[0]?.version === 1 ? "has no Countersign schema yet" : "has an older Countersign schema"
  return yield* schemaProblem(`The database ${state}. Run \`countersign migrate\` as its owner.`)
})
