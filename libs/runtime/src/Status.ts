import { ageOf, type CheckpointLag, readLags } from "@countersign/export"
import { countWorkers, type DatabaseWarning, readWarnings } from "@countersign/jobs"
import type { Timestamp, Unavailable } from "@countersign/model"
import { Payloads, readKeyProblem } from "@countersign/payloads"
import { type LogStatus, readLogStatus } from "@countersign/sealing"
import { Database, ensureSchema, outboxSchema } from "@countersign/sql"
import { Effect } from "effect"

/** What Postgres shows of a session. It hides `state` from other roles, and a prepared transaction has none of it. */
export interface OpenWriter {
  readonly pid: number | null
  readonly startedAt: Timestamp
  readonly user: string | null
  readonly application: string | null
  readonly clientAddress: string | null
  readonly state: string | null
}

export interface Status {
  readonly engine: "server" | "embedded"
  readonly postgresVersion: number
  readonly schemaVersion: number
  /** The key that this process wraps data keys under. With none, they are stored beside the contents as they are. */
  readonly masterKeyId: string | null
  /** Which keys the ledger needs that this process lacks, and what to do. */
  readonly masterKeyProblem: string | null
  readonly newestEntry: Readonly<{ id: string; occurredAt: Timestamp }> | null
  readonly pendingApprovals: number
  /** How many are running. */
  readonly workers: number
  /** `depth` counts every job, those for a later time too. A `failed` job has used up its attempts. */
  readonly outbox: Readonly<{ depth: number; due: number; failed: number }>
  /** Open transactions that have appended. No reader passes the start of the oldest. */
  readonly horizon: Readonly<{ openWriters: number; lagSeconds: number; oldest: OpenWriter | null }>
  readonly log: LogStatus
  readonly checkpoints: ReadonlyArray<CheckpointLag>
  readonly warnings: ReadonlyArray<DatabaseWarning>
}

/** The health of the whole database. An organization narrows the newest entry and the pending approvals. */
export const readStatus = (
  organizationId: string | undefined
): Effect.Effect<Status, Unavailable, Database | Payloads> =>
  Effect.gen(function* () {
    const { engine, serverVersion, one, query } = yield* Database
    const schemaVersion = yield* ensureSchema
    const [inScope, scope] = organizationId === undefined ? ["true", []] : ["organization_id = $1", [organizationId]]
    const [newestEntry = null] = yield* query<Status["newestEntry"]>(
      `select id, countersign.rfc3339(occurred_at) as "occurredAt" from countersign.entries
       where ${inScope} order by occurred_at desc, id desc limit 1`,
      scope
    )
    const { pendingApprovals } = yield* one<Pick<Status, "pendingApprovals">>(
      `select count(*)::integer as "pendingApprovals" from countersign.approvals
       where ${inScope} and status = 'pending' and expires_at > statement_timestamp()`,
      scope
    )
    const outbox = yield* one<Status["outbox"]>(
      `select count(*)::integer as depth,
         count(*) filter (where run_at <= now() and attempts < max_attempts)::integer as due,
         count(*) filter (where attempts >= max_attempts)::integer as failed
       from ${outboxSchema}.jobs`
    )
    const horizon = yield* one<Status["horizon"]>(
      `select count(*)::integer as "openWriters", ${ageOf("min(started_at)")} as "lagSeconds",
         (array_agg(json_build_object(
           'pid', pid, 'startedAt', countersign.rfc3339(started_at), 'user', usename,
           'application', nullif(application_name, ''), 'clientAddress', host(client_addr), 'state', state
         ) order by started_at))[1] as oldest
       from countersign.open_writers left join pg_stat_activity using (pid)`
    )
    const checkpoints = yield* readLags
    return {
      engine,
      postgresVersion: serverVersion,
      schemaVersion,
      masterKeyId: (yield* Payloads).keyring.currentId,
      masterKeyProblem: (yield* readKeyProblem(yield* Database, (yield* Payloads).keyring))?.message ?? null,
      newestEntry,
      pendingApprovals,
      workers: yield* countWorkers,
      outbox,
      horizon,
      log: yield* readLogStatus,
      checkpoints,
      warnings: yield* readWarnings
    }
  })
