import type { CallError } from "@countersign/actions"
import { ApprovalService, PendingLimit } from "@countersign/approvals"
import {
  ApprovalRequired,
  type InvalidConfig,
  type InvalidInput,
  type RequestContext,
  type Unavailable
} from "@countersign/model"
import {
  combineSources,
  makeConnection,
  makeRelay,
  serveMcpStdio,
  type ToolSource,
  type Upstream,
  type UpstreamServices,
  type UpstreamSource,
  upstreamSource,
  withoutOurs
} from "@countersign/tools"
import { type Array, Context, Deferred, type Duration, Effect, Fiber, Layer, type Scope, Stream } from "effect"
import { type CountersignConfig, resolveConfig } from "./Config.js"
import { howToApprove } from "./HowToApprove.js"
import { checkRules, type RulesSetting, useRules } from "./RulesFile.js"
import { coreLayer } from "./Services.js"

/** A source for each configured upstream. One that is down lists no tools, and is tried again at each listing. */
export const upstreamSources = <R>(
  config: CountersignConfig<R>
): Effect.Effect<ReadonlyArray<ToolSource>, InvalidConfig, UpstreamServices | Scope.Scope> =>
  Effect.flatMap(resolveConfig(config), ({ name, upstreams }) =>
    Effect.forEach(
      upstreams,
      (upstream) => Effect.flatMap(makeConnection(upstream), (it) => upstreamSource(it, name)),
      {
        concurrency: "unbounded"
      }
    )
  )

export interface GatewayOptions {
  readonly upstreams: Array.NonEmptyReadonlyArray<Upstream>
  /** The name of the configuration's deployment. */
  readonly owner: string
  readonly rules: RulesSetting | undefined
  readonly context: RequestContext
  readonly wait: Duration.DurationInput | undefined
}

const pendingApprovals = 100
/** Time to answer a client's `initialize`, before the embedded database's first start takes the event loop. */
const headStart = "250 millis"

interface Started {
  readonly tools: ToolSource
  readonly first: UpstreamSource
  readonly approvals: Context.Tag.Service<ApprovalService>
}

/** Stands in for the upstreams on stdio, until the client leaves. */
export const serveGateway = ({
  upstreams,
  owner,
  rules,
  context,
  wait
}: GatewayOptions): Effect.Effect<void, InvalidConfig | InvalidInput | Unavailable> =>
  Effect.gen(function* () {
    // Before `initialize` is answered, so that a client shows why the gateway did not start.
    if (rules !== undefined) yield* checkRules(rules)
    // This process's environment is what the client's settings meant for the upstream.
    const inherited = withoutOurs(process.env)
    const connections = yield* Effect.forEach(upstreams, (upstream) =>
      makeConnection({ ...upstream, env: { ...inherited, ...upstream.env } })
    )
    // With one upstream there is nothing to serve without it, and a client shows why a server failed to start.
    const only = connections.length === 1 ? yield* connections[0].open : undefined

    const started = yield* Deferred.make<Started>()
    const later = <A, E>(use: (ready: Started) => Effect.Effect<A, E>): Effect.Effect<A, E> =>
      Effect.flatMap(Deferred.await(started), use)
    const gated = <A>(use: (ready: Started) => Effect.Effect<A, CallError>): Effect.Effect<A, CallError> =>
      later(use).pipe(
        Effect.provideService(PendingLimit, pendingApprovals),
        Effect.catchTag("ApprovalRequired", ({ message, approvalId, expiresAt, opened, rules }) => {
          const how = howToApprove(context, approvalId)
          const held = new ApprovalRequired({
            approvalId,
            expiresAt,
            opened,
            ...(rules && { rules }),
            message: `${message} ${how}`
          })
          return Effect.zipRight(opened ? Effect.logInfo(`A call is held. ${how}`) : Effect.void, held)
        })
      )
    const source: ToolSource = {
      list: (caller) => later(({ tools }) => tools.list(caller)),
      find: (name) => later(({ tools }) => tools.find(name)),
      call: (...call) => gated(({ tools }) => tools.call(...call)),
      changes: Stream.unwrap(later(({ tools }) => Effect.succeed(tools.changes)))
    }
    const read: UpstreamSource["read"] = (...request) => gated(({ first }) => first.read(...request))

    const serving = yield* serveMcpStdio({
      source,
      context: Effect.succeed(context),
      wait,
      name: upstreams.length === 1 ? (upstreams[0].name ?? only?.name) : undefined,
      instructions: only?.instructions,
      extend: only && (yield* makeRelay(connections[0], only.capabilities, read, context))
    }).pipe(
      Effect.provideService(
        ApprovalService,
        Effect.serviceFunctions(Effect.map(started, ({ approvals }) => approvals)) as Started["approvals"]
      ),
      Effect.forkScoped
    )

    yield* Effect.sleep(headStart)
    const services = yield* Layer.build(coreLayer({}))
    if (rules !== undefined) yield* Effect.provide(useRules(owner, rules), services)
    const sources = yield* Effect.forEach(connections, (connection) => upstreamSource(connection, owner), {
      concurrency: "unbounded"
    }).pipe(Effect.provide(services))
    const approvals = Context.get(services, ApprovalService)
    yield* Deferred.succeed(started, { tools: combineSources(...sources), first: sources[0], approvals })
    // The server stops first. Then calls in flight get their entries, and last the upstreams are ended.
    yield* Effect.ensuring(Fiber.join(serving), Fiber.interrupt(serving))
  }).pipe(Effect.scoped)
