import { staffPrefix } from "@countersign/access"
import {
  ActiveRules,
  compileSummaries,
  Gate,
  makeGate,
  makeRemoteCommands,
  RemoteCommands,
  ToolActionPolicyGate
} from "@countersign/actions"
import { OwnTools, publishActions } from "@countersign/approvals"
import { BackgroundWorker, workerLayer } from "@countersign/jobs"
import { errorText, InvalidConfig, type Unavailable } from "@countersign/model"
import { FingerprintKeys, type PayloadOptions, Payloads, publishMinimums } from "@countersign/payloads"
import type { SigningOptions } from "@countersign/sealing"
import { type Database, type DatabaseOptions, migrate as migrateDatabase, type Migrated } from "@countersign/sql"
import { Context, Effect, Layer } from "effect"
import { type CountersignConfig, type Deployment, resolveConfig } from "./Config.js"
import { checkRules, useRules } from "./RulesFile.js"
import { coreLayer, type CoreServices, databaseLayer, type ToolServices, toolServices } from "./Services.js"
import { gaugesLayer } from "./telemetry/Gauges.js"

export interface CountersignOptions<R = never> extends DatabaseOptions, PayloadOptions, SigningOptions {
  /** Without one, everything works but calling tools and running exporters. */
  readonly config?: CountersignConfig<R> | undefined
}

export type CountersignServices = ToolServices | ToolActionPolicyGate | BackgroundWorker

type StartError = InvalidConfig | Unavailable

/** The graph is published last, so that a process that fails to start has changed nothing for deciders. */
const gateLayer = ({
  name,
  named,
  graph,
  rules,
  layer,
  upstreams
}: Deployment): Layer.Layer<ToolActionPolicyGate | Gate | RemoteCommands, StartError, CoreServices> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      if (rules !== undefined) yield* checkRules(rules)
      const gate = yield* makeGate(graph ?? new Map(), { summaries: yield* compileSummaries(graph ?? new Map()) })
      // A process that only reads or records can do without the key, so its lack is left to the first call to tell.
      yield* Effect.ignore((yield* FingerprintKeys).current)
      const ownTools = yield* OwnTools
      ownTools.current = gate
      ownTools.rehearsals.set(name, gate.rehearse)
      if (graph !== undefined) yield* publishActions({ deployment: name, actions: gate.actions, complete: named })
      const active = yield* ActiveRules
      yield* active.serve(name, gate.actions)
      // An upstream's tools go by their prefix, since one that is down lists none.
      const prefixes = [staffPrefix, ...upstreams.map((upstream) => `mcp.${upstream.name}.`)]
      const own = new Set(gate.actions.map((action) => action.name))
      const hasHandler = (action: string): boolean => own.has(action) || prefixes.some((it) => action.startsWith(it))
      const remote = yield* makeRemoteCommands({ owner: name, named, hasHandler })
      if (rules !== undefined) yield* useRules(name, rules)
      return Context.make(ToolActionPolicyGate, gate).pipe(Context.add(Gate, gate), Context.add(RemoteCommands, remote))
    })
  ).pipe(
    Layer.provide(
      Layer.mapError(
        layer,
        (error) => new InvalidConfig({ message: `The configuration's layer failed: ${errorText(error)}` })
      )
    )
  )

const forDeployment = <R, A>(
  { config = {}, payloadBucket = config.payloadBucket, ...options }: CountersignOptions<R>,
  make: (deployment: Deployment) => Layer.Layer<A, StartError, CoreServices>,
  database?: Layer.Layer<Database, Unavailable>
): Layer.Layer<A | CoreServices, StartError> =>
  Layer.unwrapEffect(
    Effect.map(resolveConfig(config), (deployment) =>
      Layer.merge(make(deployment), gaugesLayer(deployment)).pipe(
        // Before anything is stored or swept under these policies.
        Layer.provide(Layer.effectDiscard(publishMinimums(deployment.name, deployment.retention))),
        Layer.provide(Layer.effectDiscard(Effect.map(Payloads, ({ warnOfKeys }) => warnOfKeys()))),
        Layer.provideMerge(coreLayer({ ...options, payloadBucket }, database))
      )
    )
  )

/** With `database`, neither the options nor the environment say which one it is. */
export const servingLayer = <R>(
  options: CountersignOptions<R>,
  database?: Layer.Layer<Database, Unavailable>
): Layer.Layer<CountersignServices | CoreServices | Gate | RemoteCommands, StartError> =>
  forDeployment(options, (deployment) => Layer.merge(gateLayer(deployment), workerLayer(deployment)), database)

/** Countersign for an Effect application. The database is `databaseUrl`, or `DATABASE_URL`, or the embedded one. */
export const Countersign: {
  /** Every service, and the SqlClient whose transactions they join. It publishes the configuration's actions. */
  readonly layer: <R = never>(options?: CountersignOptions<R>) => Layer.Layer<CountersignServices, StartError>
  /** For a process that only does background work. It serves no tools, and so publishes none. */
  readonly workerLayer: <R = never>(options?: CountersignOptions<R>) => Layer.Layer<BackgroundWorker, StartError>
  /** What `countersign migrate` does. */
  readonly migrate: (options?: DatabaseOptions) => Effect.Effect<Migrated, Unavailable>
} = {
  layer: (options = {}) =>
    Layer.map(servingLayer(options), Context.pick(...toolServices, ToolActionPolicyGate, BackgroundWorker)),
  workerLayer: (options = {}) => Layer.map(forDeployment(options, workerLayer), Context.pick(BackgroundWorker)),
  migrate: (options = {}) => Effect.provide(migrateDatabase, databaseLayer(options))
}
