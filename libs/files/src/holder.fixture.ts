import { spawn } from "node:child_process"
import { Effect } from "effect"
import { tryLock } from "./index.js"

// Takes the lock, starts a child that outlives this process, prints the child's id and holds on until stdin ends.
await Effect.gen(function* () {
  if (!(yield* tryLock(process.argv[2]!))) return yield* Effect.dieMessage("The lock was taken")
  console.log(spawn("sleep", ["60"], { stdio: "ignore" }).pid)
  yield* Effect.async((resume) => void process.stdin.on("end", () => resume(Effect.void)).resume())
}).pipe(Effect.scoped, Effect.runPromise)
