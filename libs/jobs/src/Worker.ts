import { markOverdue } from "@countersign/actions"
import { ApprovalService, expireTask } from "@countersign/approvals"
import { Checkpoints, type Exporter, runExporter, superviseExporter } from "@countersign/export"
import { Journal } from "@countersign/ledger"
import { errorText, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Context, Effect, Layer, Record, Schedule, Schema } from "effect"
import { runDueJobs, runJobs, type Tasks } from "./Queue.js"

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

/** Background work: it records expiries and unknown outcomes, and runs the configured exporters. */
export class BackgroundWorker extends Context.Tag("countersign/BackgroundWorker")<BackgroundWorker, WorkerService>() {}

const decodeApprovalIds = Schema.decodeUnknown(
  Schema.Struct({ approvalId: Schema.String, organizationId: Schema.String })
)

// A sweep and not a job for each dispatch, which would cost every call a job that nearly none of them needs.
const keepMarking = markOverdue.pipe(
  Effect.catchAll(({ message }) => Effect.logWarning(`Unknown outcomes could not be marked. ${message}`)),
  Effect.repeat(Schedule.spaced("5 seconds"))
)

export const workerLayer = (
  exporters: ReadonlyArray<Exporter>
): Layer.Layer<BackgroundWorker, never, Database | Journal | ApprovalService | Checkpoints> =>
  Layer.effect(
    BackgroundWorker,
    Effect.gen(function* () {
      const approvals = yield* ApprovalService
      const services = Context.pick(
        Database,
        Journal,
        Checkpoints
      )(yield* Effect.context<Database | Journal | Checkpoints>())

      const tasks: Tasks = {
        [expireTask]: (ids) =>
          Effect.flatMap(decodeApprovalIds(ids), ({ approvalId, organizationId }) =>
            approvals.expire(approvalId, { organizationId })
          )
      }

      const run = Effect.scoped(
        Effect.zipRight(
          Effect.forEach(
            [keepMarking, ...exporters.map(superviseExporter)],
            (loop: Effect.Effect<unknown, never, Database | Journal | Checkpoints>) => Effect.forkScoped(loop)
          ),
          runJobs(tasks)
        )
      )

      const runOnce = Effect.gen(function* () {
        const failures: Array<string> = []
        const note = (subject: string) => (error: unknown) =>
          Effect.sync(() => failures.push(`${subject}: ${errorText(error)}`))
        // Jobs go first, so that the entries that they append are exported too.
        yield* runDueJobs(
          Record.map(tasks, (task, name) => (ids: unknown) => Effect.tapError(task(ids), note(`Job ${name}`)))
        )
        yield* Effect.catchAll(markOverdue, note("Marking unknown outcomes"))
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
