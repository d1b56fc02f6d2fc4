import { countUnresolved } from "@countersign/actions"
import { searchExporter } from "@countersign/export"
import { warningCodes } from "@countersign/jobs"
import type { Unavailable } from "@countersign/model"
import type { Payloads } from "@countersign/payloads"
import { Database, outboxSchema } from "@countersign/sql"
import { type BatchObservableResult, metrics } from "@opentelemetry/api"
import { Effect, FiberSet, Layer, Record } from "effect"
import type { Deployment } from "../Config.js"
import { readStatus } from "../Status.js"

/** Each is `countersign.` and its key, with a unit and a description. */
const gauges = {
  "database.up": ["", "1 if the other gauges could be read, and otherwise 0."],
  "database.warning": ["", "1 while `status` gives the warning with this code."],
  "approvals.pending": ["{approval}", "Requests that wait for a decision."],
  "approvals.pending.age": ["s", "How long the oldest of them has waited."],
  "outcomes.unknown": ["{action}", "Outside effects past their deadline that no one has resolved."],
  "outbox.depth": ["{job}", "Jobs, by state: due, scheduled or failed."],
  "outbox.age": ["s", "How long the oldest due job has been due."],
  "exporter.lag": ["s", "The age of the oldest entry that an exporter has yet to deliver."],
  "log.lag": ["s", "The age of the oldest entry that is not yet sealed."],
  "log.refusing": ["", "1 while a worker will not make the next checkpoint."],
  "horizon.lag": ["s", "The age of the oldest open transaction that has appended."]
} as const

type Reading = readonly [gauge: keyof typeof gauges, value: number, labels?: Readonly<Record<string, string>>]

const ageOf = (time: string): string => `greatest(extract(epoch from now() - min(${time})), 0)::double precision`

const read = (
  exporters: ReadonlySet<string>
): Effect.Effect<ReadonlyArray<Reading>, Unavailable, Database | Payloads> =>
  Effect.gen(function* () {
    const { pendingApprovals, outbox, horizon, log, checkpoints, warnings } = yield* readStatus(undefined)
    const ages = yield* (yield* Database).one<Record<"approval" | "job", number>>(
      `select
         (select ${ageOf("requested_at")} from countersign.approvals
          where status = 'pending' and expires_at > now()) as approval,
         (select ${ageOf("run_at")} from ${outboxSchema}.jobs where run_at <= now() and attempts < max_attempts) as job`
    )
    return [
      ["database.up", 1],
      ...warningCodes.map((code): Reading => [
        "database.warning",
        +warnings.some((each) => each.code === code),
        { code }
      ]),
      ["approvals.pending", pendingApprovals],
      ["approvals.pending.age", ages.approval],
      ["outcomes.unknown", yield* countUnresolved],
      ["outbox.depth", outbox.due, { state: "due" }],
      ["outbox.depth", outbox.depth - outbox.due - outbox.failed, { state: "scheduled" }],
      ["outbox.depth", outbox.failed, { state: "failed" }],
      ["outbox.age", ages.job],
      ["horizon.lag", horizon.lagSeconds],
      ["log.lag", log.lagSeconds],
      ["log.refusing", log.problem === null ? 0 : 1],
      // Clients of the API name checkpoints too, as many as they like.
      ...checkpoints
        .filter(({ name }) => exporters.has(name))
        .map(({ name, lagSeconds }): Reading => ["exporter.lag", lagSeconds, { exporter: name }])
    ]
  })

/**
 * The database is read when an SDK collects, and so never without one. Servers report as well as workers, or no one
 * would say that the workers have stopped.
 */
export const gaugesLayer = ({ exporters, search }: Deployment): Layer.Layer<never, never, Database | Payloads> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const meter = metrics.getMeter("countersign")
      const instruments = Record.map(gauges, ([unit, description], name) =>
        meter.createObservableGauge(`countersign.${name}`, { unit, description })
      )
      const readings = read(new Set([...exporters, ...(search ? [searchExporter] : [])].map(({ name }) => name))).pipe(
        Effect.timeout("5 seconds"),
        Effect.orElseSucceed((): ReadonlyArray<Reading> => [["database.up", 0]]),
        Effect.interruptible
      )
      const run = yield* FiberSet.makeRuntimePromise<Database | Payloads>()
      const observe = async (result: BatchObservableResult): Promise<void> => {
        for (const [name, value, labels] of await run(readings)) result.observe(instruments[name], value, labels)
      }
      const all = Record.values(instruments)
      meter.addBatchObservableCallback(observe, all)
      yield* Effect.addFinalizer(() => Effect.sync(() => meter.removeBatchObservableCallback(observe, all)))
    })
  )
