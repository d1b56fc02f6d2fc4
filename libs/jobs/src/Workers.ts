import type { Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"

/**
 * How many are running. One that shuts down is left out at once, and one that dies when its lease has passed.
 * A heartbeat from the future was made before the clock went back, and is no sign of life.
 */
export const countWorkers: Effect.Effect<number, Unavailable, Database> = Database.pipe(
  Effect.flatMap(({ one }) =>
    one<{ count: number }>(
      "select count(*)::integer as count from countersign.workers where seen_at between now() - lease and now() + lease"
    )
  ),
  Effect.map(({ count }) => count)
)
