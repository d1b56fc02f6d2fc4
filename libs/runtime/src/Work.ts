import { BackgroundWorker, type WorkerReport } from "@countersign/jobs"
import type { InvalidConfig, Unavailable } from "@countersign/model"
import { Effect } from "effect"
import { loadConfig } from "./ConfigFile.js"
import { Countersign } from "./Layers.js"
import { untilStopped } from "./Process.js"

type WorkError = InvalidConfig | Unavailable

/** Does all the background work that is due under a configuration file. */
export const workOnce = (configPath: string | undefined): Effect.Effect<WorkerReport, WorkError> =>
  Effect.flatMap(loadConfig(configPath), (config) =>
    Effect.provide(
      Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce),
      Countersign.workerLayer({ config })
    )
  )

/** Does background work until the process is told to stop. */
export const work = (configPath: string | undefined): Effect.Effect<never, WorkError> =>
  Effect.flatMap(loadConfig(configPath), (config) =>
    Effect.gen(function* () {
      const worker = yield* BackgroundWorker
      const exporters = config.exporters?.map(({ name }) => name).join(", ") || "none"
      yield* Effect.log(`Worker started. Exporters: ${exporters}.`)
      return yield* Effect.onInterrupt(worker.run, () => Effect.log("Worker stopped."))
    }).pipe(Effect.provide(Countersign.workerLayer({ config })))
  ).pipe(untilStopped)
