import { EventEmitter } from "node:events"
import { errorText, Unavailable } from "@countersign/model"
import { Database, loadGraphile, outboxSchema } from "@countersign/sql"
import { Cause, Data, Deferred, Duration, Effect, Exit, Runtime, Schedule, type Scope } from "effect"
import type { JobHelpers, RunnerOptions, WorkerEvents } from "graphile-worker"
import { beat, retire, unlockOverdue, unlockSilent } from "./Heartbeat.js"
import { inJobSpan } from "./JobSpan.js"
import { queuePool } from "./QueuePool.js"
import type { Readiness } from "./Readiness.js"
import type { Pace } from "./Settings.js"

/** By task name. A job carries ids, and may run twice or out of order. */
export type Tasks<R> = Readonly<Record<string, (ids: unknown) => Effect.Effect<unknown, unknown, R>>>

const queueFailure = (error: unknown): Unavailable =>
  new Unavailable({ reason: "Statement", message: `The job queue failed: ${errorText(error)}` })

const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, Unavailable> =>
  Effect.tryPromise({ try: work, catch: queueFailure })

/** Gives up on time even when the work cannot be interrupted, as a statement on a dead connection cannot. */
export const within =
  (millis: number, subject: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | Unavailable, R> =>
    // Only the work is made interruptible. Around the timeout, that would skip it in an interrupted fiber's finalizer.
    Effect.timeoutFail(Effect.interruptible(Effect.disconnect(work)), {
      duration: millis,
      onTimeout: () =>
        new Unavailable({ reason: "Sink", message: `${subject} took longer than ${Duration.format(millis)}.` })
    })

const graphile = Effect.promise(loadGraphile)

/** The failure of a job that knows by itself when to end. It never uses up its attempts. */
export class StillWanted extends Data.TaggedError("StillWanted")<Pick<Unavailable, "message" | "retryAfterSeconds">> {
  constructor({ message, retryAfterSeconds }: Unavailable) {
    super({ message, retryAfterSeconds })
  }
}

/** graphile-worker waits e^attempts seconds, so such a job is tried every seven minutes or so. */
const stillWantedAttempts = 6

/** graphile-worker adds its backoff to `run_at`, so moving that honours a receiver's `Retry-After`. */
const postpone = (jobId: string, error: unknown): Effect.Effect<void, never, Database> =>
  error instanceof StillWanted || (error instanceof Unavailable && error.retryAfterSeconds)
    ? Effect.flatMap(Database, ({ query }) =>
        query(
          `update ${outboxSchema}._private_jobs
           set run_at = now() + make_interval(secs => $2), attempts = least(attempts, $3) where id = $1`,
          [jobId, error.retryAfterSeconds ?? 0, error instanceof StillWanted ? stillWantedAttempts : null]
        )
      ).pipe(Effect.ignore)
    : Effect.void

const optionsFor = <R>(tasks: Tasks<R>, pace: Pace): Effect.Effect<RunnerOptions, never, Database | R> =>
  Effect.gen(function* () {
    const { pool } = yield* Database
    const { Logger } = yield* graphile
    const runtime = yield* Effect.runtime<Database | R>()
    const logs: Readonly<Record<string, typeof Effect.log>> = { error: Effect.logError, warning: Effect.logWarning }
    const toTask =
      (task: Tasks<R>[string]) =>
      async (ids: unknown, { job }: JobHelpers) => {
        const work = Effect.suspend(() => task(ids)).pipe(Effect.tapError((error) => postpone(job.id, error)))
        const exit = await Runtime.runPromiseExit(runtime)(inJobSpan(job.task_identifier, ids, work))
        // The stack would only point here, and graphile-worker logs it.
        if (Exit.isFailure(exit)) throw Object.assign(new Error(errorText(Cause.squash(exit.cause))), { stack: "" })
      }
    return {
      pgPool: queuePool(pool),
      schema: outboxSchema,
      taskList: Object.fromEntries(Object.entries(tasks).map(([name, task]) => [name, toTask(task)])),
      // Otherwise it looks for a crontab file in the working directory, and takes over the process's signals.
      parsedCronItems: [],
      noHandleSignals: true,
      noPreparedStatements: true,
      concurrency: pace.concurrency,
      // Behind a pooler no notification arrives, and this is how jobs are found.
      pollInterval: 1000,
      // Without batching, nothing awaits the statement that ends a job, and its failure ends the process.
      preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
      logger: new Logger(
        () => (level, message) => void Runtime.runFork(runtime)((logs[level] ?? Effect.logDebug)(message))
      )
    }
  })

/** Heartbeats for the pool that `events` will announce, until the scope closes. */
const keepAlive = (
  events: WorkerEvents,
  pace: Pace,
  onBeat: Effect.Effect<void>
): Effect.Effect<void, never, Database | Scope.Scope> =>
  Effect.gen(function* () {
    const created = yield* Deferred.make<string>()
    events.once("pool:create", ({ workerPool }) => Deferred.unsafeDone(created, Exit.succeed(workerPool.id)))
    const inTime = within(pace.leaseMillis / 2, "The database")
    // If this fails, the pool is silent from now on, and is unlocked like any other.
    yield* Effect.addFinalizer(() =>
      Effect.ignore(Effect.whenEffect(inTime(Effect.flatMap(created, retire)), Deferred.isDone(created)))
    )
    yield* Effect.flatMap(created, (poolId) => beat(poolId, pace)).pipe(
      Effect.tap(onBeat),
      Effect.flatMap((steady) => (steady ? unlockSilent(pace) : Effect.void)),
      inTime,
      Effect.catchAll(({ message }) => Effect.logWarning(`A heartbeat failed. ${message}`)),
      Effect.repeat(Schedule.spaced(pace.beatMillis)),
      Effect.forkScoped
    )
  })

/**
 * A pool lasts until its first trouble with the database. It may then hold a job that it never heard of, and if its
 * first statement failed it would repeat that error for ever.
 */
const runPool = <R>(
  tasks: Tasks<R>,
  pace: Pace,
  readiness: Readiness
): Effect.Effect<never, Unavailable, Database | R> =>
  Effect.gen(function* () {
    const [{ run }, options] = yield* Effect.all([graphile, optionsFor(tasks, pace)])
    const events = new EventEmitter() as WorkerEvents
    const trouble = new Promise<unknown>((resolve) => events.once("worker:getJob:error", ({ error }) => resolve(error)))
    yield* keepAlive(events, pace, Effect.sync(readiness.follow(events)))
    const runner = yield* Effect.acquireRelease(
      attempt(() => run({ ...options, events })),
      // `stop` rejects at once if the pool is stopping by itself, and its jobs may still be running.
      (started) =>
        Effect.promise(() => Promise.allSettled([started.stop(), started.promise])).pipe(
          within(pace.jobMillis + pace.leaseMillis, "Stopping"),
          Effect.ignore
        )
    )
    return yield* queueFailure(
      yield* attempt(() => Promise.race([trouble, runner.promise.then(() => "it stopped by itself")]))
    )
  }).pipe(Effect.scoped)

/** Runs jobs until it is interrupted, through any outage, and then lets the running ones finish. */
export const runJobs = <R>(
  tasks: Tasks<R>,
  pace: Pace,
  readiness: Readiness
): Effect.Effect<never, never, Database | R> =>
  runPool(tasks, pace, readiness).pipe(
    Effect.catchAll(({ message }) => Effect.logWarning(`${message.replace(/\.?$/, ".")} It will start again.`)),
    Effect.zipRight(Effect.sleep(pace.beatMillis)),
    Effect.forever
  )

export const runDueJobs = <R>(tasks: Tasks<R>, pace: Pace): Effect.Effect<void, Unavailable, Database | R> =>
  Effect.gen(function* () {
    const [{ runOnce }, options] = yield* Effect.all([graphile, optionsFor(tasks, pace)])
    const events = new EventEmitter() as WorkerEvents
    yield* unlockOverdue(pace)
    yield* keepAlive(events, pace, Effect.void)
    // It only logs these, and ends as if nothing were left to do.
    const troubles: Array<unknown> = []
    const note = ({ error }: { error: unknown }): void => void troubles.push(error)
    events.on("worker:getJob:error", note).on("pool:fatalError", note)
    yield* Effect.uninterruptible(attempt(() => runOnce({ ...options, events })))
    if (troubles.length > 0) return yield* queueFailure(troubles[0])
  }).pipe(Effect.scoped)
