import { type Graph, selectGraph, type Tool } from "@countersign/actions"
import { checkExporters, type Exporter } from "@countersign/export"
import type { WorkerSettings } from "@countersign/jobs"
import { decoder, defaultDeployment, Identifier, InvalidConfig, ownWords } from "@countersign/model"
import { type Hydrator, RetentionPolicies } from "@countersign/payloads"
import { checkUpstreams, type Upstream, type UpstreamConfig } from "@countersign/tools"
import { Either, Layer, Predicate, Schema } from "effect"
import { type ServeConfig, ServeShape } from "./ServeConfig.js"
import type { ToolServices } from "./Services.js"

/** A deployment: what may run, and where its record goes. `R` is what its tools need beyond Countersign's services. */
export interface CountersignConfig<R = never> {
  /** Processes that serve the same tools share a name. The default is `default`. */
  readonly deployment?: string
  /** Selecting a tool selects its action. Nothing else can run. */
  readonly tools?: ReadonlyArray<Tool<unknown, unknown, NoInfer<R> | ToolServices>>
  /** The application's own services, for its tools. It is built only in processes that serve them. */
  readonly layer?: Layer.Layer<R, unknown, ToolServices>
  readonly exporters?: ReadonlyArray<Exporter>
  /** By name. The worker calls one to fetch a payload that an entry declared with a `source`. */
  readonly hydrators?: Readonly<Record<string, Hydrator>>
  /** By name. The policy `default` covers every payload that names no other. Without a policy, contents are kept. */
  readonly retention?: RetentionPolicies
  readonly serve?: ServeConfig
  /** Other MCP servers, by the names that the ledger gives them. Their tools are served through the gate. */
  readonly upstreams?: Readonly<Record<string, UpstreamConfig>>
}

export interface Deployment extends WorkerSettings {
  readonly name: string
  /** Undefined when the configuration says nothing of tools, which is not the same as selecting none. */
  readonly graph: Graph | undefined
  readonly layer: Layer.Layer<never, unknown, ToolServices>
  readonly upstreams: ReadonlyArray<Upstream>
}

const decodeShape = decoder(
  Schema.Struct({
    deployment: Schema.optional(Identifier),
    tools: Schema.optional(Schema.Array(Schema.Unknown)),
    layer: Schema.optional(
      Schema.Unknown.pipe(
        Schema.filter((layer) => layer === undefined || Layer.isLayer(layer) || ownWords("must be a Layer"))
      )
    ),
    hydrators: Schema.optional(
      Schema.Record({ key: Identifier, value: Schema.declare(Predicate.isFunction, { description: "a function" }) })
    ),
    retention: Schema.optional(RetentionPolicies),
    upstreams: Schema.optional(Schema.Unknown),
    serve: Schema.optional(ServeShape),
    exporters: Schema.optional(Schema.Array(Schema.Unknown))
  }),
  "The configuration"
)

export const resolveConfig = <R>(config: CountersignConfig<R>): Either.Either<Deployment, InvalidConfig> =>
  Either.gen(function* () {
    const { retention = {} } = yield* Either.mapLeft(
      decodeShape(config),
      ({ message }) => new InvalidConfig({ message })
    )
    const { deployment: name = defaultDeployment, tools, layer = Layer.empty, exporters = [], hydrators = {} } = config
    yield* checkExporters(exporters)
    const upstreams = yield* checkUpstreams(config.upstreams ?? {})
    return {
      name,
      upstreams,
      graph: tools && (yield* selectGraph(name, tools)),
      layer,
      exporters,
      hydrators,
      retention
    }
  })

/** Types a configuration. It is checked when a process starts with it. */
export const defineConfig = <R = never>(config: CountersignConfig<R>): CountersignConfig<R> => config
