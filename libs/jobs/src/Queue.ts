import { errorText, Unavailable } from "@countersign/model"
import { Database, outboxSchema } from "@countersign/sql"
import { Cause, Effect, Exit, Runtime } from "effect"
import type { RunnerOptions } from "graphile-worker"

/** By task name. A job carries ids, and may run twice or out of order. */
export type Tasks<R> = Readonly<Record<string, (ids: unknown) => Effect.Effect<unknown, unknown, R>>>

const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, Unavailable> =>
  Effect.tryPromise({
    try: work,
    catch: (error) => new Unavailable({ reason: "Statement", message: `The job queue failed: ${errorText(error)}` })
  })

// Loaded on demand: it is slow to import, and most processes only enqueue.
const graphile = Effect.promise(() => import("graphile-worker"))

const optionsFor = <R>(tasks: Tasks<R>): Effect.Effect<RunnerOptions, never, Database | R> =>
  Effect.gen(function* () {
    const { pool } = yield* Database
    const { Logger } = yield* graphile
    const runtime = yield* Effect.runtime<R>()
    const logs: Readonly<Record<string, typeof Effect.log>> = { error: Effect.logError, warning: Effect.logWarning }
    const toTask = (task: Tasks<R>[string]) => async (ids: unknown) => {
      const exit = await Runtime.runPromiseExit(runtime)(Effect.suspend(() => task(ids)))
      if (Exit.isFailure(exit)) throw new Error(errorText(Cause.squash(exit.cause)))
    }
    return {
      pgPool: pool,
      schema: outboxSchema,
      taskList: Object.fromEntries(Object.entries(tasks).map(([name, task]) => [name, toTask(task)])),
      // Otherwise it looks for a crontab file in the working directory, and takes over the process's signals.
      parsedCronItems: [],
      noHandleSignals: true,
      noPreparedStatements: true,
      concurrency: 2,
      logger: new Logger(
        () => (level, message) => void Runtime.runFork(runtime)((logs[level] ?? Effect.logDebug)(message))
      )
    }
  })

/** Runs jobs until it is interrupted, and then lets the running ones finish. */
export const runJobs = <R>(tasks: Tasks<R>): Effect.Effect<never, Unavailable, Database | R> =>
  Effect.acquireUseRelease(
    Effect.flatMap(Effect.all([graphile, optionsFor(tasks)]), ([{ run }, options]) => attempt(() => run(options))),
    (runner) => attempt(() => runner.promise.then(() => Promise.reject(new Error("it stopped by itself")))),
    (runner) => Effect.ignore(attempt(() => runner.stop()))
  )

export const runDueJobs = <R>(tasks: Tasks<R>): Effect.Effect<void, Unavailable, Database | R> =>
  Effect.flatMap(Effect.all([graphile, optionsFor(tasks)]), ([{ runOnce }, options]) =>
    Effect.uninterruptible(attempt(() => runOnce(options)))
  )
