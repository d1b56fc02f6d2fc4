import { errorText, type Unavailable } from "@countersign/model"
import { Array, Effect, Schedule } from "effect"
import { Database } from "./Database.js"
import { sqlStateOf } from "./Outage.js"
import { loadGraphile, outboxSchema } from "./Outbox.js"
import { createBookkeeping, readSchemaState, schemaProblem } from "./schema/Compatibility.js"
import { applyGrants } from "./schema/Grants.js"
import { type Migration, shipped } from "./schema/Migration.js"
import { runAtOnce, runInTurns } from "./schema/Steps.js"
import { inTurn } from "./schema/Turns.js"
import { withOwnTypes } from "./Types.js"

// graphile-worker migrates on a connection of its own, so it cannot run under our lock: the embedded database has
// only one session. It settles most races itself, and a loser that it does not catch finds the work done next time.
const migrateOutbox = Effect.flatMap(Database, ({ pool }) =>
  Effect.tryPromise({
    try: async () => {
      const { Logger, runMigrations } = await loadGraphile()
      await runMigrations({ pgPool: withOwnTypes(pool), schema: outboxSchema, logger: new Logger(() => () => {}) })
    },
    catch: (cause) => {
      const remedy = sqlStateOf(cause) === "42501" ? ". Connect as the schema's owner." : ""
      return schemaProblem(`Cannot migrate the job queue: ${errorText(cause)}${remedy}`)
    }
  }).pipe(Effect.retry({ times: 3, schedule: Schedule.jittered(Schedule.spaced("200 millis")) }))
)

export interface Migrated {
  readonly version: number
  /** The files that this run applied. */
  readonly applied: ReadonlyArray<string>
}

export interface MigrationReport extends Migrated {
  /** Whether it applied the grants. */
  readonly granted: boolean
  /** The files that `prepare` left, because the first of them excludes the running version. */
  readonly remaining: ReadonlyArray<string>
}

export interface MigrateOptions {
  /** Stops before the first migration that excludes code of the database's present version. */
  readonly prepare?: boolean
  readonly known?: ReadonlyArray<Migration>
}

const namesOf = (migrations: ReadonlyArray<Migration>): ReadonlyArray<string> => migrations.map(({ name }) => name)

/**
 * The version moves only here, together with the grants. So no process of the new version starts without its rights,
 * and the first release, which refuses any newer version, can still start while the steps are run.
 */
const publish = (known: ReadonlyArray<Migration>): Effect.Effect<MigrationReport, Unavailable, Database> =>
  Effect.gen(function* () {
    const { query } = yield* Database
    const { version, pending } = yield* readSchemaState(known)
    // Our grants would take away what the newer code needs.
    if (version > known.length) return { version, applied: [], granted: false, remaining: [] }
    for (const { version, name, checksum, oldestCode } of pending) {
      yield* query(
        `with finished as (delete from countersign.migration_progress where version = $1)
         insert into countersign.migrations (version, name, checksum, oldest_code) values ($1, $2, $3, $4)`,
        [version, name, checksum, oldestCode]
      )
    }
    return { version: known.length, applied: namesOf(pending), granted: yield* applyGrants, remaining: [] }
  })

/** Any number of processes may run it at once, and one that was cut off goes on when it is run again. */
export const migrateWith = ({
  prepare = false,
  known = shipped()
}: MigrateOptions): Effect.Effect<MigrationReport, Unavailable, Database> =>
  Effect.gen(function* () {
    const { engine } = yield* Database
    const { version, pending } = yield* readSchemaState(known)
    const [now, later] = Array.splitWhere(pending, ({ oldestCode }) => prepare && version > 0 && oldestCode > version)
    // A newer schema may have a newer queue, which graphile-worker would refuse.
    if (later.length === 0 && version <= known.length) yield* migrateOutbox
    const finish =
      later.length === 0
        ? publish(known)
        : Effect.succeed({ version, applied: [], granted: false, remaining: namesOf(later) })
    if (now.length === 0) return yield* inTurn(finish)
    // No one can be using a database that has no schema, and the embedded one serves one transaction at a time.
    if (version === 0 || engine === "embedded") {
      return yield* inTurn(Effect.zipRight(Effect.all([createBookkeeping, ...now.map(runAtOnce)]), finish))
    }
    yield* inTurn(createBookkeeping)
    yield* Effect.forEach(now, runInTurns)
    return yield* inTurn(finish)
  })

/** Brings the schema and the grants up to date. */
export const migrate: Effect.Effect<Migrated, Unavailable, Database> = Effect.map(
  Effect.suspend(() => migrateWith({})),
  ({ version, applied }) => ({ version, applied })
)

/** Migrates the embedded database. A server is never changed in passing: it must have been migrated already. */
export const ensureSchema: Effect.Effect<number, Unavailable, Database> = Effect.gen(function* () {
  const { engine } = yield* Database
  const { version, pending } = yield* readSchemaState(shipped())
  if (pending.length === 0) return version
  if (engine === "embedded") return (yield* migrate).version
  const state = version === 0 ? "has no Countersign schema yet" : "has an older Countersign schema"
  return yield* schemaProblem(`The database ${state}. Run \`countersign migrate\` as its owner.`)
})

/** For work that judges whole rows, and so has to know every column. */
export const refuseNewerSchema: Effect.Effect<void, Unavailable, Database> = Effect.gen(function* () {
  const known = shipped()
  const { version } = yield* readSchemaState(known)
  if (version <= known.length) return
  return yield* schemaProblem(
    `The database has schema version ${version}, and this program knows only ${known.length}. Use the newer version for this.`
  )
})
