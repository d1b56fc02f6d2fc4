import { type EntryFilter, matching } from "@countersign/ledger"
import type { Timestamp, Unavailable } from "@countersign/model"
import { Database, ensureSchema, outboxSchema, parameters } from "@countersign/sql"
import { Effect } from "effect"

export interface CheckpointLag {
  readonly name: string
  /** The time of the last entry that it delivered. */
  readonly occurredAt: Timestamp
  /** How many entries wait for it. Unless `exact`, there may be more. */
  readonly behind: number
  readonly exact: boolean
  /** The age of the oldest of them. */
  readonly lagSeconds: number
}

export interface Status {
  readonly engine: "server" | "embedded"
  readonly postgresVersion: number
  readonly schemaVersion: number
  readonly newestEntry: Readonly<{ id: string; occurredAt: Timestamp }> | null
  readonly pendingApprovals: number
  /** `depth` counts every job, those for a later time too. A `failed` job has used up its attempts. */
  readonly outbox: Readonly<{ depth: number; due: number; failed: number }>
  /** Open transactions that have appended. No reader passes the start of the oldest. */
  readonly horizon: Readonly<{ openWriters: number; lagSeconds: number }>
  readonly checkpoints: ReadonlyArray<CheckpointLag>
}

/** How far past a checkpoint to count, so that the cost does not grow with the ledger. */
const lookAhead = 10_000

const ageOf = (time: string): string =>
  `greatest(round(extract(epoch from clock_timestamp() - ${time}), 3), 0)::double precision`

interface Place extends Pick<CheckpointLag, "name" | "occurredAt"> {
  readonly entryId: string
  readonly filter: typeof EntryFilter.Type
}

const lagOf = ({ name, occurredAt, entryId, filter }: Place): Effect.Effect<CheckpointLag, Unavailable, Database> =>
  Effect.gen(function* () {
    const { bind, values } = parameters()
    const lag = yield* (yield* Database).one<Pick<CheckpointLag, "behind" | "exact" | "lagSeconds">>(
      `select count(*) filter (where wanted)::integer as behind, count(*) < ${lookAhead} as exact,
         ${ageOf("min(occurred_at) filter (where wanted)")} as "lagSeconds"
       from (
         select e.occurred_at, ${matching(bind, filter)} as wanted from countersign.entries as e
         where (e.occurred_at, e.id) > (${bind(occurredAt)}, ${bind(entryId)})
         order by e.occurred_at, e.id limit ${lookAhead}
       ) as ahead`,
      values
    )
    return { name, occurredAt, ...lag }
  })

/** The health of the whole database. An organization narrows the newest entry and the pending approvals. */
export const readStatus = (organizationId: string | undefined): Effect.Effect<Status, Unavailable, Database> =>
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
      `select count(*)::integer as "openWriters", ${ageOf("min(started_at)")} as "lagSeconds"
       from countersign.open_writers`
    )
    const places = yield* query<Place>(
      `select name, countersign.rfc3339(occurred_at) as "occurredAt", entry_id as "entryId", filter
       from countersign.checkpoints order by name`
    )
    const checkpoints = yield* Effect.forEach(places, lagOf)
    return {
      engine,
      postgresVersion: serverVersion,
      schemaVersion,
      newestEntry,
      pendingApprovals,
      outbox,
      horizon,
      checkpoints
    }
  })
