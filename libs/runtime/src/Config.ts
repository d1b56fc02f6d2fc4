import { isSecure } from "@countersign/access"
import { type Graph, selectGraph, type Tool } from "@countersign/actions"
import { checkExporters, type Exporter, searchExporter } from "@countersign/export"
import {
  type EmailConfig,
  EmailShape,
  type Notification,
  NotificationShape,
  PublicUrl,
  type WorkerConfig,
  type WorkerSettings,
  WorkerShape
} from "@countersign/jobs"
import { decoder, defaultDeployment, Identifier, InvalidConfig, ownWords } from "@countersign/model"
import type { BucketOptions } from "@countersign/outbound"
import { type Hydrator, RetentionPolicies } from "@countersign/payloads"
import type { RulesData } from "@countersign/rules"
import { type Publishing, PublishingShape } from "@countersign/sealing"
import { type SlackConfig, slackDuties, SlackShape } from "@countersign/slack"
import { checkUpstreams, type Upstream, type UpstreamConfig } from "@countersign/tools"
import { Either, Layer, Predicate, Schema } from "effect"
import { type ServeConfig, ServeShape } from "./ServeConfig.js"
import type { ToolServices } from "./Services.js"

/** A deployment: what may run, and where its record goes. `R` is what its tools need beyond Countersign's services. */
export interface CountersignConfig<R = never> {
  /**
   * Processes that serve the same tools share a name, and each withdraws the actions that it lacks. Without one, a
   * process only adds to and changes the actions of `default`.
   */
  readonly deployment?: string
  /** Selecting a tool selects its action. Nothing else can run. */
  readonly tools?: ReadonlyArray<Tool<unknown, unknown, NoInfer<R> | ToolServices>>
  /** Allow, hold or deny a call by what it says: the path of a rules file, which is followed, or what such a file holds. */
  readonly rules?: string | RulesData
  /** The application's own services, for its tools. It is built only in processes that serve them. */
  readonly layer?: Layer.Layer<R, unknown, ToolServices>
  readonly exporters?: ReadonlyArray<Exporter>
  /** By name. The worker calls one to fetch a payload that an entry declared with a `source`. */
  readonly hydrators?: Readonly<Record<string, Hydrator>>
  /** Where the worker moves payloads, in place of `COUNTERSIGN_PAYLOAD_BUCKET`. The option of this name beats it. */
  readonly payloadBucket?: BucketOptions
  /** By name. The policy `default` covers every payload that names no other. Without a policy, contents are kept. */
  readonly retention?: RetentionPolicies
  /** Who the worker tells of each new request for approval. It needs `publicUrl`. */
  readonly notifications?: ReadonlyArray<Notification>
  /** The same, by mail. */
  readonly email?: EmailConfig
  /** The same, as cards in Slack that follow their requests and can have buttons. */
  readonly slack?: SlackConfig
  /** Where people reach the server, such as `https://countersign.example.com`. Links start with it. */
  readonly publicUrl?: string
  /** Whether the worker keeps the search index, as the exporter `search`. The default is true. */
  readonly search?: boolean
  /** Where the worker puts the log's checkpoints, so that a copy lies beyond the database owner's reach. */
  readonly publishCheckpoints?: Publishing
  readonly worker?: WorkerConfig
  readonly serve?: ServeConfig
  /** Other MCP servers, by the names that the ledger gives them. Their tools are served through the gate. */
  readonly upstreams?: Readonly<Record<string, UpstreamConfig>>
}

export interface Deployment extends WorkerSettings {
  readonly name: string
  /** Whether the configuration gave that name. */
  readonly named: boolean
  /** Undefined when the configuration says nothing of tools, which is not the same as selecting none. */
  readonly graph: Graph | undefined
  readonly rules: string | RulesData | undefined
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
    payloadBucket: Schema.optional(
      Schema.Struct({ url: Schema.String }, { key: Schema.String, value: Schema.Unknown })
    ),
    retention: Schema.optional(RetentionPolicies),
    rules: Schema.optional(Schema.Unknown),
    upstreams: Schema.optional(Schema.Unknown),
    notifications: Schema.optional(Schema.Array(NotificationShape)),
    email: Schema.optional(EmailShape),
    slack: Schema.optional(SlackShape),
    publicUrl: Schema.optional(PublicUrl),
    search: Schema.optional(Schema.Boolean),
    publishCheckpoints: Schema.optional(PublishingShape),
    worker: Schema.optional(WorkerShape),
    serve: Schema.optional(ServeShape),
    exporters: Schema.optional(Schema.Array(Schema.Unknown))
  }),
  "The configuration"
)

/** A misspelt policy would keep contents for ever. A configuration that lists none may leave that to its worker's. */
const checkRetention = (graph: Graph, listed: ReadonlyArray<string>): Either.Either<void, InvalidConfig> => {
  const problems = [...graph.values()]
    .filter(({ action }) => listed.length > 0 && !["default", ...listed].includes(action.retention))
    .map(
      ({ action }) =>
        `Tool ${action.tool} (action ${action.name}): there is no retention policy ${action.retention}. ` +
        `Add it to retention, or name one of ${listed.join(", ")}.`
    )
  return problems.length === 0 ? Either.void : Either.left(new InvalidConfig({ message: problems.join("\n") }))
}

export const resolveConfig = <R>(config: CountersignConfig<R>): Either.Either<Deployment, InvalidConfig> =>
  Either.gen(function* () {
    const { retention = {} } = yield* Either.mapLeft(
      decodeShape(config),
      ({ message }) => new InvalidConfig({ message })
    )
    const { deployment: name = defaultDeployment, tools, layer = Layer.empty, exporters = [], hydrators = {} } = config
    const { notifications = [], publicUrl, search = true, publishCheckpoints = {}, worker = {} } = config
    yield* checkExporters([...exporters, searchExporter])
    const linking = notifications.length > 0 ? "notifications" : config.email ? "email" : config.slack && "slack"
    if (linking && publicUrl === undefined) {
      const message = `${linking} needs publicUrl, the address at which people open a request.`
      return yield* Either.left(new InvalidConfig({ message }))
    }
    if (config.serve?.openId && !isSecure(publicUrl ?? "")) {
      const message = "serve.openId needs a publicUrl with https, or on loopback. The provider sends people back to it."
      return yield* Either.left(new InvalidConfig({ message }))
    }
    const upstreams = yield* checkUpstreams(config.upstreams ?? {})
    const graph = tools && (yield* selectGraph(name, tools))
    if (graph) yield* checkRetention(graph, Object.keys(retention))
    return {
      name,
      rules: config.rules,
      named: config.deployment !== undefined,
      upstreams,
      graph,
      layer,
      exporters,
      hydrators,
      notifications,
      email: config.email,
      ...(config.slack && slackDuties(config.slack, publicUrl as string)),
      publicUrl,
      search,
      publishCheckpoints,
      worker,
      retention
    }
  })

/** Types a configuration. It is checked when a process starts with it. */
export const defineConfig = <R = never>(config: CountersignConfig<R>): CountersignConfig<R> => config
