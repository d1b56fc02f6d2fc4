import { once } from "node:events"
import { Effect } from "effect"
import { Database, migrate } from "./index.js"

// Loads and connects first, then waits for the word, so that all processes start within a moment of each other.
await import("graphile-worker")
const whenTold = Effect.promise(() => {
  process.send!("ready")
  return once(process, "message")
})
const migrated = await Effect.runPromise(
  Effect.provide(Effect.zipRight(whenTold, migrate), Database.layer({ databaseUrl: process.argv[2] }))
)
process.send!(migrated, () => process.disconnect())
