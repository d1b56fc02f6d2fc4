// Runs a migration's steps. The database keeps the count of those done, so any migrator can go on from any point.
import type { Unavailable } from "@countersign/model"
import { Effect } from "effect"
import { Database } from "../Database.js"
import { excludeOlderThan, madeFromAnother } from "./Compatibility.js"
import type { IndexStep, Migration } from "./Migration.js"
import { inTurn, MigrationPace, patiently } from "./Turns.js"

type Work<A> = Effect.Effect<A, Unavailable, Database>

/** What a turn leaves to do. An index is for this migrator to build, outside any transaction. */
type Next = "finished" | "continue" | "wait" | IndexStep

/**
 * Two builds on one table deadlock, and no lock of ours can span a statement that must run outside a transaction. So a
 * claim covers the moment until the build shows in Postgres's own list. It only saves work: a step counts as done when
 * its index is valid, whoever built it.
 */
const lookAtIndex = (version: number, step: IndexStep): Work<"done" | "wait" | IndexStep> =>
  Effect.gen(function* () {
    const { one, query } = yield* Database
    const { valid, busy } = yield* one<{ valid: boolean | null; busy: boolean }>(
      `select (select indisvalid from pg_index where indexrelid = to_regclass($1)) as valid,
         exists (
           select from pg_stat_progress_create_index as p join pg_locks as l using (pid)
           where p.datname = current_database() and l.relation = $2::regclass
         ) or exists (
           select from countersign.migration_progress
           where version = $3 and clock_timestamp() between build_claimed_at and build_claimed_at + interval '2 seconds'
         ) as busy`,
      [step.name, step.table, version]
    )
    if (valid) return "done"
    if (busy) return "wait"
    // A build that failed leaves its index behind, invalid.
    if (valid === false) yield* query(`drop index ${step.name}`)
    yield* query("update countersign.migration_progress set build_claimed_at = clock_timestamp() where version = $1", [
      version
    ])
    return step
  })

const takeStep = ({ version, name, checksum, oldestCode, steps }: Migration, concurrently: boolean): Work<Next> =>
  Effect.gen(function* () {
    const { query } = yield* Database
    const [progress] = yield* query<{ checksum: string; done: number }>(
      `insert into countersign.migration_progress as p select $1, $2, 0
       where not exists (select from countersign.migrations where version = $1)
       on conflict (version) do update set steps_done = p.steps_done returning checksum, steps_done as done`,
      [version, checksum]
    )
    if (progress === undefined) return "finished"
    if (progress.checksum !== checksum) return yield* madeFromAnother(name)
    if (progress.done === 0) yield* excludeOlderThan(oldestCode)
    const step = steps[progress.done]
    if (step === undefined) return "finished"
    if (step.kind !== "index") {
      const rows = yield* query(step.text)
      if (step.kind === "repeat" && rows.length > 0) return "continue"
    } else if (concurrently) {
      const next = yield* lookAtIndex(version, step)
      if (next !== "done") return next
    } else {
      yield* query(step.text.replace(" index concurrently ", " index "))
    }
    yield* query(
      "update countersign.migration_progress set steps_done = steps_done + 1, build_claimed_at = null where version = $1",
      [version]
    )
    return progress.done + 1 < steps.length ? "continue" : "finished"
  })

/** In the caller's turn, for a database that no one else can be using meanwhile. */
export const runAtOnce = (migration: Migration): Work<void> =>
  Effect.asVoid(Effect.repeat(takeStep(migration, false), { until: (next) => next === "finished" }))

/** Beside other processes, which wait only while a step asks for a lock or holds it. */
export const runInTurns = (migration: Migration): Work<void> =>
  Effect.gen(function* () {
    const [{ query }, { pauseMillis }] = yield* Effect.all([Database, MigrationPace])
    for (let next: Next = "continue"; next !== "finished";) {
      next = yield* inTurn(takeStep(migration, true))
      if (next === "wait") yield* Effect.sleep(pauseMillis)
      if (typeof next === "string") continue
      yield* Effect.logInfo(`Building ${next.name}. It waits for older transactions, and holds up none.`)
      // If the first try leaves an invalid index, the second does nothing, and the next turn drops it.
      yield* patiently(query(next.text))
    }
  })
