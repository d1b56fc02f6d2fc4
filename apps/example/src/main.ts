import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { BackgroundWorker, Countersign } from "countersign"
import { CountersignHttp } from "countersign/http"
import { Console, Effect, Fiber } from "effect"
// eslint-disable-next-line @nx/enforce-module-boundaries -- the command line reads the same file, at the root
import config from "../../../effect.config.js"
import { serving } from "./story/Serving.js"
import { story } from "./story/Story.js"
import { yourTurn } from "./story/YourTurn.js"

const once = process.argv.includes("--once")

// The embedded database migrates itself. On a server, a deployment would run `countersign migrate` instead.
const migrateServer = Effect.flatMap(Countersign.migrate(), ({ applied }) =>
  Console.log(applied.length > 0 ? `Migrated the database: applied ${applied.length} files.` : "Its schema is current.")
)

const play = Effect.gen(function* () {
  const worker = yield* Effect.forkScoped((yield* BackgroundWorker).run)
  yield* story
  if (once) return
  yield* yourTurn(yield* serving)
  yield* Fiber.join(worker)
}).pipe(Effect.scoped)

const main = Effect.gen(function* () {
  const onServer = Boolean(process.env.DATABASE_URL)
  yield* Console.log(`A travel back office, on ${onServer ? "the server at DATABASE_URL" : "the embedded database"}.`)
  if (onServer) yield* migrateServer
  yield* Effect.provide(play, CountersignHttp.layer({ config }))
})

// Under npm, Ctrl-C arrives twice: from the terminal and from npm. The second must not cut the shutdown short.
process.on("SIGINT", () => {})

NodeRuntime.runMain(main.pipe(Effect.onInterrupt(() => Console.log("\nStopped."))))
