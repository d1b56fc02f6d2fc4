import { type Exporter, runExporter, searchExporter, superviseExporter } from "@countersign/export"
import { errorText, type InvalidConfig, Unavailable } from "@countersign/model"
import { Context, Effect, Layer, Record, Schedule, Scope, Tracer } from "effect"
import { type Sweep, sweepsOf, tasksOf, type WorkerNeeds, type WorkerSettings } from "./Duties.js"
import { checkSecrets } from "./Notifications.js"
import { runDueJobs, runJobs, within } from "./Queue.js"
import { makeReadiness, type Readiness } from "./Readiness.js"
import { sealingSweeps } from "./Sealing.js"
import { paceOf } from "./Settings.js"

export interface WorkerReport {
  /** How many entries each of the configuration's exporters delivered. */
  readonly exported: Readonly<Record<string, number>>
}

export interface WorkerService {
  /** Runs jobs and exporters until it is interrupted, through any outage, and then finishes what it has in hand. */
  readonly run: Effect.Effect<never, InvalidConfig>
  /** Does all that is due. A failing job or exporter holds up no other, and is reported at the end. */
  readonly runOnce: Effect.Effect<WorkerReport, InvalidConfig | Unavailable>
  /** Whether `run` is taking jobs, and has lately reached the database. */
  readonly isReady: Effect.Effect<boolean>
}

/** Background work: expiries, notifications, unknown outcomes, payloads, sealing, search and the configured exporters. */
export class BackgroundWorker extends Context.Tag("countersign/BackgroundWorker")<BackgroundWorker, WorkerService>() {}

/** A failure is logged when it is new, since some sweeps run every second. */
const keepSweeping = ({ name, every, run }: Sweep): Effect.Effect<unknown, never, WorkerNeeds> =>
  Effect.suspend(() => {
    let failing: string | undefined
    return Effect.matchEffect(run, {
      onSuccess: () => Effect.sync(() => (failing = undefined)),
      onFailure: (error) =>
        failing === errorText(error)
          ? Effect.void
          : Effect.logWarning(`${name} will be tried again. ${(failing = errorText(error))}`)
    }).pipe(Effect.repeat(Schedule.spaced(every)))
  })

export const workerLayer = (settings: WorkerSettings): Layer.Layer<BackgroundWorker, never, WorkerNeeds> =>
  Layer.effect(
    BackgroundWorker,
    Effect.gen(function* () {
      const exporters = [...settings.exporters, ...(settings.search ? [searchExporter] : [])]
      const pace = paceOf(settings.worker)
      const inTime = within(pace.jobMillis, "The job")
      const tasks = Record.map(tasksOf(settings), (task) => (ids: unknown) => inTime(task(ids)))
      const services = Context.omit(Scope.Scope, Tracer.ParentSpan)(yield* Effect.context<WorkerNeeds>())

      // Only a process that works needs the secrets. Sealing comes last, so that one run seals what the others append.
      const prepare = yield* Effect.cached(
        Effect.gen(function* () {
          yield* checkSecrets(settings)
          const others = yield* settings.otherSweeps ?? Effect.succeed([])
          return [...sweepsOf(settings), ...others, ...(yield* sealingSweeps(settings.publishCheckpoints))]
        }).pipe(Effect.uninterruptible)
      )

      let readiness: Readiness | undefined
      const run = Effect.gen(function* () {
        const loops = [...(yield* prepare).map(keepSweeping), ...exporters.map(superviseExporter)]
        const current = (readiness = makeReadiness(pace))
        yield* Effect.forEach(loops, Effect.forkScoped)
        const jobs = yield* Effect.forkScoped(runJobs(tasks, pace, current))
        yield* Effect.addFinalizer(() => Effect.sync(current.stop))
        return yield* jobs
      }).pipe(Effect.scoped)
      const isReady = Effect.sync(() => readiness?.isReady() ?? false)

      const runOnce = Effect.gen(function* () {
        const sweeps = (yield* prepare).filter(({ endless }) => !endless)
        const failures: Array<string> = []
        const note = (subject: string) => (error: unknown) =>
          Effect.sync(() => failures.push(`${subject}: ${errorText(error)}`))
        // Jobs go first, so that the entries that they append are exported too.
        yield* runDueJobs(
          Record.map(tasks, (task, name) => (ids: unknown) => Effect.tapError(task(ids), note(`Job ${name}`))),
          pace
        )
        for (const sweep of sweeps) yield* Effect.catchAll(sweep.run, note(sweep.name))
        const exported: Record<string, number> = {}
        const exportOnce = (exporter: Exporter) =>
          Effect.matchEffect(runExporter(exporter), {
            onFailure: note(`Exporter ${exporter.name}`),
            onSuccess: (count) => Effect.sync(() => exporter !== searchExporter && (exported[exporter.name] = count))
          })
        yield* Effect.forEach(exporters, exportOnce, { concurrency: "unbounded" })
        return failures.length === 0
          ? { exported }
          : yield* new Unavailable({ reason: "Sink", message: failures.join("\n") })
      })

      return { run: Effect.provide(run, services), runOnce: Effect.provide(runOnce, services), isReady }
    })
  )
