// Which code may run on a database: asked when a process starts, and again by each statement that decides or appends.
import { Unavailable } from "@countersign/model"
import { Effect } from "effect"
import { Database } from "../Database.js"
import { migrationFiles } from "./Files.built.js"
import type { Migration } from "./Migration.js"

export const schemaProblem = (message: string): Unavailable => new Unavailable({ reason: "Schema", message })

export const admitting = (code: number): string =>
  `(select countersign.admit(${code}, oldest_code) from countersign.compatibility)`

/**
 * A condition that is true, or else fails its statement because a migration has excluded this code. The planner
 * works it out, so a prepared statement pays only for a lock on the view. That lock makes it exact: replacing the view
 * waits for every transaction that was admitted, and makes all later ones plan again, whatever their snapshot.
 */
export const admitted: string = admitting(migrationFiles.length)

const view = (oldestCode: number): string =>
  `create or replace view countersign.compatibility as select ${oldestCode} as oldest_code`

const firstBookkeeping = `
  create schema if not exists countersign;
  create table countersign.migrations (
    version integer primary key,
    name text not null,
    checksum text not null,
    applied_at timestamptz not null default now()
  )`

// The first release kept only the table above.
const laterBookkeeping = `
  alter table countersign.migrations add column oldest_code integer;
  create table countersign.migration_progress (
    version integer primary key,
    checksum text not null,
    steps_done integer not null,
    build_claimed_at timestamptz
  );
  ${view(0)};
  grant select on countersign.compatibility to public;
  create function countersign.admit(code integer, oldest_code integer) returns boolean
  language plpgsql immutable parallel safe as $$
  begin
    if code < oldest_code then
      raise sqlstate 'CS010' using message = pg_catalog.format(
        'The database now needs a program that knows schema version %s, and this one knows only %s. Upgrade countersign.',
        oldest_code, code
      );
    end if;
    return true;
  end
  $$`

// Asked of pg_class and not to_regclass, whose cache can miss a table that was made while we waited for the lock.
const bookkeeping = Effect.flatMap(Database, ({ one }) =>
  one<{ first: boolean; later: boolean }>(
    `select count(*) filter (where relname = 'migrations') > 0 as first,
       count(*) filter (where relname = 'compatibility') > 0 as later
     from pg_class as c join pg_namespace as n on n.oid = c.relnamespace
     where nspname = 'countersign' and relname in ('migrations', 'compatibility')`
  )
)

/** The migrator's own tables. The caller holds its lock. */
export const createBookkeeping: Effect.Effect<void, Unavailable, Database> = Effect.gen(function* () {
  const [{ query }, { first, later }] = [yield* Database, yield* bookkeeping]
  if (!first) yield* query(firstBookkeeping)
  if (!later) yield* query(laterBookkeeping)
})

/** From the end of this transaction, no code that is older than this decides or appends anything. */
export const excludeOlderThan = (oldestCode: number): Effect.Effect<void, Unavailable, Database> =>
  Effect.gen(function* () {
    const { query } = yield* Database
    const lower = yield* query("select from countersign.compatibility where oldest_code < $1", [oldestCode])
    if (lower.length > 0) yield* query(view(oldestCode))
  })

export interface SchemaState {
  /** Of the database. It is past the last known migration if newer code has migrated it. */
  readonly version: number
  readonly pending: ReadonlyArray<Migration>
}

type Applied = Pick<Migration, "name" | "checksum"> & { readonly oldest_code?: number | null }

export const madeFromAnother = (name: string): Unavailable =>
  schemaProblem(`The database was migrated with another ${name} than this program has.`)

/** Fails unless code that knows these migrations may run on the database, once it has them all. */
export const readSchemaState = (known: ReadonlyArray<Migration>): Effect.Effect<SchemaState, Unavailable, Database> =>
  Effect.gen(function* () {
    const { serverVersion, query } = yield* Database
    if (serverVersion < 15) return yield* schemaProblem(`Countersign needs Postgres 15 or later, not ${serverVersion}.`)
    const { first, later } = yield* bookkeeping
    const applied = first ? yield* query<Applied>("select * from countersign.migrations order by version") : []
    for (const [at, { name, checksum, oldest_code }] of applied.entries()) {
      if (at < known.length && known[at]?.checksum !== checksum) return yield* madeFromAnother(name)
      if (at >= known.length && (oldest_code ?? Infinity) > known.length) {
        return yield* schemaProblem(
          `The database has schema version ${applied.length}, and this program knows only ${known.length}, which is too old for ${name}. Upgrade countersign.`
        )
      }
    }
    // A migration that is still under way may have excluded us already.
    if (later) yield* query(`select ${admitting(known.length)}`)
    return { version: applied.length, pending: known.slice(applied.length) }
  })
