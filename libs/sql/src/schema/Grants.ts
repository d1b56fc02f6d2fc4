import type { Unavailable } from "@countersign/model"
import { Effect } from "effect"
import { Database } from "../Database.js"
import { grantsFile } from "./Files.built.js"

// Roles belong to the whole server, so it is not enough that they exist: they may be another ledger's. They are this
// one's if roles.sql has let them into the database by name, or grants.sql into the schema.
const rolesToServe = `
  select from pg_roles as r, pg_database as d, pg_namespace as n
  where rolname in ('countersign_app', 'countersign_reader') and datname = current_database()
    and nspname = 'countersign' and pg_has_role(nspowner, 'usage')
    and r.oid in (select grantee from aclexplode(datacl) union all select grantee from aclexplode(nspacl))`

/** Runs infra/grants.sql if this database has the roles and we own its schema, and says whether it did. */
export const applyGrants: Effect.Effect<boolean, Unavailable, Database> = Effect.gen(function* () {
  const { query } = yield* Database
  if ((yield* query(rolesToServe)).length < 2) return false
  yield* query(grantsFile)
  return true
})
