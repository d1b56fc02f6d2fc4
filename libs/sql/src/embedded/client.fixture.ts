import { createInterface } from "node:readline"
import { Effect, Logger } from "effect"
import pg from "pg"
import { openEmbedded } from "./index.js"

// Opens the directory, then runs each line of stdin as SQL and prints its rows. Leaves cleanly when stdin ends.
await Effect.gen(function* () {
  const pool = new pg.Pool(yield* openEmbedded(process.argv[2]!))
  console.log(JSON.stringify("open"))
  yield* Effect.promise(async () => {
    for await (const sql of createInterface({ input: process.stdin })) {
      console.log(JSON.stringify(await pool.query(sql).then(({ rows }) => rows ?? [], String)))
    }
    await pool.end()
  })
}).pipe(
  Effect.scoped,
  Effect.provide(Logger.replace(Logger.defaultLogger, Logger.withConsoleError(Logger.stringLogger))),
  Effect.runPromise
)
