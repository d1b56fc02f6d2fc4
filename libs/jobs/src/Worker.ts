import { runExporter, superviseExporter } from "@countersign/export"
import { errorText, Unavailable } from "@countersign/model"
import { Context, Effect, Layer, Record, Schedule, Scope, Tracer } from "effect"
import { type Sweep, sweepsOf, tasksOf, type WorkerNeeds, type WorkerSettings } from "./Duties.js"
import { runDueJobs, runJobs } from "./Queue.js"

export interface WorkerReport {
  /** How many entries each exporter delivered. */
  readonly exported: Readonly<Record<string, number>>
}

export interface WorkerService {
  /** Runs jobs and exporters until it is interrupted, and then finishes what it has in hand. */
  readonly run: Effect.Effect<never, Unavailable>
  /** Does all that is due. A failing job or exporter holds up no other, and is reported at the end. */
  readonly runOnce: Effect.Effect<WorkerReport, Unavailable>
}

/** Background work: expiries, unknown outcomes, payloads and the configured exporters. */
export class BackgroundWorker extends Context.Tag("countersign/BackgroundWorker")<BackgroundWorker, WorkerService>() {}

const keepSweeping = ({ name, every, run }: Sweep): Effect.Effect<unknown, never, WorkerNeeds> =>
  run.pipe(
    Effect.catchAll((error) => Effect.logWarning(`${name} will be tried again. ${errorText(error)}`)),
    Effect.repeat(Schedule.spaced(every))
  )

export const workerLayer = (settings: WorkerSettings): Layer.Layer<BackgroundWorker, never, WorkerNeeds> =>
  Layer.effect(
    BackgroundWorker,
    Effect.gen(function* () {
      const { exporters } = settings
      const [tasks, sweeps] = [tasksOf(settings), sweepsOf(settings)]
      const services = Context.omit(Scope.Scope, Tracer.ParentSpan)(yield* Effect.context<WorkerNeeds>())

      const loops = [...sweeps.map(keepSweeping), ...exporters.map(superviseExporter)]
      const run = Effect.scoped(Effect.zipRight(Effect.forEach(loops, Effect.forkScoped), runJobs(tasks)))

      const runOnce = Effect.gen(function* () {
        const failures: Array<string> = []
        const note = (subject: string) => (error: unknown) =>
          Effect.sync(() => failures.push(`${subject}: ${errorText(error)}`))
        // Jobs go first, so that the entries that they append are exported too.
        yield* runDueJobs(
          Record.map(tasks, (task, name) => (ids: unknown) => Effect.tapError(task(ids), note(`Job ${name}`)))
        )
        for (const sweep of sweeps) yield* Effect.catchAll(sweep.run, note(sweep.name))
        const exported: Record<string, number> = {}
        for (const exporter of exporters) {
          yield* Effect.matchEffect(runExporter(exporter, false), {
            onFailure: note(`Exporter ${exporter.name}`),
            onSuccess: (count) => Effect.sync(() => (exported[exporter.name] = count))
          })
        }
        return failures.length === 0
          ? { exported }
          : yield* new Unavailable({ reason: "Sink", message: failures.join("\n") })
      })

      return { run: Effect.provide(run, services), runOnce: Effect.provide(runOnce, services) }
    })
  )
