import { setFlagsFromString } from "node:v8"
import { errorText, inert, InvalidConfig } from "@countersign/model"
import { RefusesWrongKey } from "@countersign/payloads"
import { runMain } from "@effect/platform-node/NodeRuntime"
import { Cause, Effect, Exit, Layer, Logger } from "effect"
import { inertLines, jsonLogger, textLogger } from "./telemetry/Logs.js"
import { exportOtlp } from "./telemetry/Otlp.js"

/** An error for a terminal. Only a configuration's problems, which hold no caller's text, keep their line breaks. */
export const errorLine = (error: unknown): string =>
  `countersign: ${(error instanceof InvalidConfig ? inertLines : inert)(errorText(error))}\n`

const interruptedStatus = 130
/** How long an exiting process waits for a slow reader to take the rest of a line. */
const flushMillis = 5000

/** For work with no end of its own: SIGINT and SIGTERM are how it finishes, so they give exit status 0. */
export const untilStopped = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.onInterrupt(work, () => Effect.sync(() => (process.exitCode = 0)))

const logsOf = (app: string): Layer.Layer<never, InvalidConfig> => {
  const format = process.env.COUNTERSIGN_LOG_FORMAT || (process.stderr.isTTY ? "text" : "json")
  if (format === "text") return Layer.empty
  if (format === "json") return Logger.replace(textLogger, jsonLogger(app))
  return Layer.fail(new InvalidConfig({ message: "COUNTERSIGN_LOG_FORMAT must be json or text." }))
}

/** For one of our long-running apps: it runs until it is stopped, with structured logs and OTLP export. */
export const asService =
  (app: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | InvalidConfig, R> =>
    work.pipe(
      Effect.provideService(RefusesWrongKey, true),
      Effect.provide(Layer.provideMerge(Layer.scopedDiscard(exportOtlp(app)), logsOf(app))),
      untilStopped
    )

/** Runs a program that returns its exit status. A signal interrupts it, and logs go to stderr. */
export const runProcess = (program: Effect.Effect<number>): void => {
  // On a large machine V8 lets garbage reach four times what is live, which took `verify` past 300 MB.
  setFlagsFromString("--heap-growing-percent=100")
  // A failed write reaches its own callback. Without a listener it would also end the process with a stack trace.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {})
  program.pipe(
    Effect.catchAllDefect((defect) => Effect.as(Effect.logFatal("Countersign failed.", Cause.die(defect)), 1)),
    Effect.provide(Logger.replace(Logger.defaultLogger, textLogger)),
    runMain({
      disablePrettyLogger: true,
      teardown: (exit) => {
        // A configuration file may have left handles open, so the process is not left to end by itself.
        const end = (): never =>
          process.exit(Exit.isSuccess(exit) ? Number(exit.value) : (process.exitCode ?? interruptedStatus))
        setTimeout(end, flushMillis)
        process.stdout.write("", () => process.stderr.write("", end))
      }
    })
  )
}
