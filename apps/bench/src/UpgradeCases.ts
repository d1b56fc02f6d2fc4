// Upgrades a large ledger of the first release, while writers append to it and change its requests.
import { createHash } from "node:crypto"
import { readdirSync, readFileSync } from "node:fs"
import { setTimeout } from "node:timers/promises"
import { runMigrations } from "graphile-worker"
import pg from "pg"
import { type Case, expectCount } from "./Case.js"
import { risingId } from "./Ours.js"
import { countersign } from "./Program.js"

const migrations = new URL("../../../migrations/", import.meta.url)
const [releasedVersion, writers] = [16, 4]

const migrateAsReleased = async (pool: pg.Pool): Promise<void> => {
  await runMigrations({ connectionString: pool.options.connectionString as string, schema: "countersign_jobs" })
  await pool.query(`create schema countersign; create table countersign.migrations (
    version integer primary key, name text not null, checksum text not null, applied_at timestamptz not null default now()
  )`)
  for (const [at, name] of readdirSync(migrations).sort().slice(0, releasedVersion).entries()) {
    const text = readFileSync(new URL(name, migrations), "utf8")
    await pool.query(text)
    const checksum = `sha256:${createHash("sha256").update(text).digest("hex")}`
    await pool.query("insert into countersign.migrations values ($1, $2, $3)", [at + 1, name, checksum])
  }
}

/** There is a request for every ten entries, and every fifth request was withdrawn. */
const fill = async (pool: pg.Pool, entries: number): Promise<void> => {
  await pool.query(`insert into countersign.entries
      (id, action_name, principal_type, principal_id, target_type, target_id, reported_at, stream, stream_version, event)
    select ${risingId}, 'order.refund', 'agent', 'bench', 'order', n, case when n % 10 = 1 then now() end,
      case when n % 50 = 0 then 'approval/' || n end, case when n % 50 = 0 then 2 end,
      case when n % 50 = 0 then '{"_tag": "Cancelled", "comment": null}'::jsonb end
    from generate_series(1, ${entries}) as n`)
  await pool.query(`insert into countersign.approvals (
      id, organization_id, status, deployment, action_name, action_version, capability_id, capability_version, tool_name,
      target_type, target_id, risk, fingerprint, policy, requested_by_principal_type, requested_by_principal_id,
      delegators, requested_action_id, command, requested_at, expires_at, votes, reopened, command_key, generation
    )
    select n, 'default', case when n % 50 = 0 then 'cancelled' else 'approved' end, '', 'order.refund', 'v1', 'refund',
      'v1', 'refund', 'order', n, 'high', md5(n::text), '{}', 'agent', 'bench', '[]', ${risingId}, '{}', now(), now(),
      jsonb_build_array(jsonb_build_object('at', clock_timestamp(), 'by', 'user-' || n % 7, 'vote', 'approve')), false, n, 1
    from generate_series(10, ${entries}, 10) as n`)
  await pool.query("vacuum analyze")
  await pool.query("checkpoint")
}

const write = `with appended as (
    insert into countersign.entries (id, action_name, principal_type, principal_id, target_type, target_id)
    values (gen_random_uuid(), 'order.note', 'agent', 'bench', 'order', $1)
  ) update countersign.approvals set generation = generation + 1 where id = $1`

/** The longest that any write took while `work` ran, in milliseconds. */
const longestPause = async (pool: pg.Pool, work: () => Promise<unknown>): Promise<number> => {
  let [longest, working] = [0, true]
  const writer = async (_: unknown, at: number): Promise<void> => {
    while (working) {
      const started = performance.now()
      await pool.query(write, [String(10 * (at + 1))])
      longest = Math.max(longest, performance.now() - started)
      await setTimeout(2)
    }
  }
  await Promise.all([work().finally(() => (working = false)), ...Array.from({ length: writers }, writer)])
  return longest
}

export const upgradeCases = (admin: pg.Pool, serverUrl: string, entries: number): ReadonlyArray<Case> => {
  const found = { pause: 0, quietPause: 0, prepare: 0, switchOver: 0 }

  const upgrade = async (): Promise<void> => {
    await admin.query("create database upgraded")
    const databaseUrl = new URL("upgraded", serverUrl).href
    const pool = new pg.Pool({ connectionString: databaseUrl })
    await migrateAsReleased(pool)
    await fill(pool, entries)
    // This also opens the writers' connections.
    await longestPause(pool, () => setTimeout(500))
    found.pause = await longestPause(pool, async () => {
      found.prepare = (await countersign(databaseUrl, ["migrate", "--prepare"])).seconds
      found.switchOver = (await countersign(databaseUrl, ["migrate"])).seconds
    })
    found.quietPause = await longestPause(pool, () => setTimeout(1000 * (found.prepare + found.switchOver)))
    const filled = await pool.query("select from countersign.approvals where cancellation is not null")
    expectCount("withdrawals", filled.rows.length, Math.floor(entries / 50))
    await pool.end()
  }

  const common = { name: "upgrade", callers: writers, onlyByName: true, rounds: 1 }
  return [
    {
      ...common,
      unit: "ms, longest write",
      prepare: upgrade,
      ours: async () => found.pause,
      baseline: async () => found.quietPause
    },
    { ...common, unit: "s, migrate --prepare", ours: async () => found.prepare },
    { ...common, unit: "s, migrate", ours: async () => found.switchOver }
  ]
}
