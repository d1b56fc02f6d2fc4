import { BackgroundWorker, type HealthAddress, serveHealth, type WorkerReport } from "@countersign/jobs"
import { InvalidConfig, type Unavailable } from "@countersign/model"
import { RefusesWrongKey } from "@countersign/payloads"
import { Effect, Schema } from "effect"
import { loadConfig } from "./ConfigFile.js"
import { Countersign } from "./Layers.js"
import { asService } from "./Process.js"
import { Port, serveDefaults } from "./ServeConfig.js"

type WorkError = InvalidConfig | Unavailable

/** Does all the background work that is due under a configuration file. */
export const workOnce = (configPath: string | undefined): Effect.Effect<WorkerReport, WorkError> =>
  Effect.flatMap(loadConfig(configPath), (config) =>
    Effect.provide(
      Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce),
      Countersign.workerLayer({ config })
    )
  ).pipe(Effect.provideService(RefusesWrongKey, true))

type HealthFlags = { readonly [K in keyof HealthAddress]?: HealthAddress[K] | undefined }

/** A flag beats the environment. Without a port, nothing listens. */
const healthAddress = (flags: HealthFlags): Effect.Effect<HealthAddress | undefined, InvalidConfig> => {
  const { COUNTERSIGN_HEALTH_HOST: host, COUNTERSIGN_HEALTH_PORT: text } = process.env
  const port = flags.port ?? (text ? (/^\d+$/.test(text) ? Number(text) : Number.NaN) : undefined)
  if (port === undefined) {
    return flags.host ? new InvalidConfig({ message: "--health-host needs --health-port." }) : Effect.succeed(undefined)
  }
  return Schema.is(Port)(port)
    ? Effect.succeed({ host: flags.host ?? (host || serveDefaults.host), port })
    : new InvalidConfig({ message: "COUNTERSIGN_HEALTH_PORT must be a whole number from 0 to 65535." })
}

/** Does background work until the process is told to stop. */
export const work = (configPath: string | undefined, health: HealthFlags = {}): Effect.Effect<never, WorkError> =>
  Effect.flatMap(Effect.all([healthAddress(health), loadConfig(configPath)]), ([address, config]) =>
    Effect.gen(function* () {
      const worker = yield* BackgroundWorker
      if (address) yield* Effect.log(`Health checks are at ${yield* serveHealth(address, worker.isReady)}/v1/health.`)
      const exporters = config.exporters?.map(({ name }) => name).join(", ") || "none"
      yield* Effect.log(`Worker started. Exporters: ${exporters}.`)
      return yield* Effect.onInterrupt(worker.run, () => Effect.log("Worker stopped."))
    }).pipe(Effect.scoped, Effect.provide(Countersign.workerLayer({ config })))
  ).pipe(asService("worker"))
