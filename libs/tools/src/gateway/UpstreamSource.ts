import type { Deployments } from "@countersign/access"
import { ActiveRules, type CallError, type GateInternals, makeGate, type ToolResult } from "@countersign/actions"
import { publishActions } from "@countersign/approvals"
import { type Json, type RequestContext, Unavailable } from "@countersign/model"
import { idlePatterns } from "@countersign/rules"
import { Context, Data, Duration, Effect, Either, FiberHandle, PubSub, Queue, Scope, Stream } from "effect"
import { type JsonObject, ReportProgress, type ToolSource } from "../ToolSource.js"
import { type Catalog, catalogOf, type Read, type Site, toolNameOf } from "./Catalog.js"
import { type Connection, listTools, toolsChanged, unavailable } from "./Connection.js"
import { NotSent, Unanswered } from "./Failures.js"
import { deploymentOf } from "./Upstream.js"

export interface UpstreamSource extends ToolSource {
  /** Reads a resource, a prompt or completions, as a recorded action. */
  readonly read: (context: RequestContext, method: Read, params: JsonObject) => Effect.Effect<JsonObject, CallError>
}

export type UpstreamServices = Effect.Effect.Context<ReturnType<typeof makeGate>> | Deployments

/** A result with `isError`: a failure for the ledger, which keeps `message`, and still a result for the client. */
class ErrorResult extends Data.TaggedError("ErrorResult")<{ readonly message: string; readonly result: JsonObject }> {}

/** What the look at the upstream before this call found. */
class Outage extends Context.Reference<Outage>()("countersign/Outage", {
  defaultValue: (): Either.Either<void, Unavailable> => Either.void
}) {}

const notSent = ({ reason, message }: Unavailable): Unavailable =>
  new Unavailable({ reason, message: `${message} The call has not run, and is safe to repeat.` })

interface State {
  /** The upstream's list that this was built from. */
  readonly listed: string
  readonly catalog: Catalog
  readonly tools: GateInternals
  readonly reads: GateInternals
}

const actionsOf = ({ tools, reads }: State): GateInternals["actions"] => [...tools.actions, ...reads.actions]

/** How long past its deadline a call's result is still awaited, to settle an unknown outcome. Then it is cancelled. */
const graceMillis = Duration.toMillis("5 minutes")
/** An upstream that adds ten tools sends ten notices. */
const settle = Duration.millis(20)
/** How long a listing waits for the upstream before it answers with what was known. It may hold others' tools too. */
const listingPatience = Duration.seconds(3)

/** An upstream's tools, behind gates that follow its list. `owner` is the name of the configuration's deployment. */
export const upstreamSource = (
  connection: Connection,
  owner: string
): Effect.Effect<UpstreamSource, never, UpstreamServices | Scope.Scope> =>
  Effect.gen(function* () {
    const { upstream, sdk } = connection
    const services = Context.omit(Scope.Scope)(
      yield* Effect.context<UpstreamServices>()
    ) as Context.Context<UpstreamServices>
    const deployment = deploymentOf(upstream, owner)
    const rules = yield* ActiveRules
    const refreshing = yield* Effect.makeSemaphore(1)
    const changed = yield* PubSub.sliding<undefined>(1)
    const empty = yield* makeGate(new Map())
    const nothing: Catalog = { tools: new Map(), reads: new Map(), warnings: [] }
    let state: State = { listed: "", catalog: nothing, tools: empty, reads: empty }
    let synced = -1

    const send =
      (listed: string): Site["send"] =>
      (method, params, deadlineMillis) =>
        Effect.gen(function* () {
          if (listed !== state.listed) return yield* new NotSent({ message: "its tools have just changed" })
          const onprogress = yield* ReportProgress
          const timeout = deadlineMillis + graceMillis
          const result = yield* connection.request(method, params, { timeout, ...(onprogress && { onprogress }) })
          if (method !== "tools/call" || result.isError !== true) return result
          return yield* new ErrorResult({ message: JSON.stringify(result), result })
        })

    const publish = (published: State): Effect.Effect<void, Unavailable> =>
      Effect.provide(publishActions({ deployment, actions: actionsOf(published), complete: true }), services)

    const offer = Effect.gen(function* () {
      const greeting = yield* connection.open
      const revision = connection.revision()
      return { ...greeting, revision, definitions: greeting.capabilities.tools ? yield* listTools(connection) : [] }
    }).pipe(
      // Listing is safe to repeat, and is how a server that has died or dropped our session is found out.
      Effect.retry({ times: 1, while: (error) => error._tag === "NotSent" }),
      Effect.mapError((error) => (error._tag === "Unavailable" ? error : unavailable(upstream, error)))
    )

    /** Nothing is served under a definition before that definition is on record. */
    const sync = Effect.gen(function* () {
      const { name, capabilities, definitions, revision } = yield* offer
      const label = upstream.name ?? (toolNameOf(name ?? "").slice(0, 64) || "upstream")
      const listed = JSON.stringify([label, capabilities, definitions])
      if (listed !== state.listed) {
        const ruled = rules.current() !== undefined
        const site = {
          sdk,
          upstream,
          label,
          deployment,
          ruled,
          ready: () => Effect.flatten(Outage),
          send: send(listed)
        }
        const catalog = catalogOf(site, definitions, capabilities)
        const [tools, reads] = yield* Effect.all([makeGate(catalog.tools), makeGate(catalog.reads)])
        const next = { listed, catalog, tools, reads }
        yield* publish(next)
        yield* rules.serve(deployment, actionsOf(next))
        for (const warning of catalog.warnings) {
          if (!state.catalog.warnings.includes(warning)) yield* Effect.logWarning(`Upstream ${label}: ${warning}`)
        }
        const idle = idlePatterns(rules.current()?.set.rules ?? [], `mcp.${label}.`, actionsOf(next))
        for (const each of idle) yield* Effect.logWarning(`Upstream ${label}: ${each}`)
        state = next
        yield* PubSub.publish(changed, undefined)
      }
      synced = revision
    }).pipe(Effect.provide(services))

    // Calls that queue behind a hung upstream share its failure, instead of each waiting out a timeout in turn.
    let failure: Unavailable | undefined
    const refresh = Effect.suspend(() => {
      const earlier = failure
      return Effect.suspend(() =>
        failure && failure !== earlier
          ? failure
          : Effect.tapError(sync, (error) => Effect.sync(() => (failure = error)))
      ).pipe(refreshing.withPermits(1))
    })

    const refreshOrWarn = Effect.catchAll(refresh, ({ message }) => Effect.logWarning(message))

    /**
     * Before an approval is opened or spent, the upstream is asked again: it may have changed or died without a word.
     * An outage goes through the gate, which records the refusal and spends nothing.
     */
    const through = <A>(
      gate: "tools" | "reads",
      [context, name, input]: Parameters<GateInternals["mayHold"]>,
      call: (gate: GateInternals) => Effect.Effect<A, CallError>
    ): Effect.Effect<A, CallError> =>
      Effect.gen(function* () {
        const held = rules.current()
          ? yield* state[gate].mayHold(context, name, input)
          : state[gate].graph.get(name)?.action.approval === "required"
        // Another gateway to the same server may have published other settings since.
        const check = held
          ? Effect.zipRight(refresh, refreshing.withPermits(1)(Effect.suspend(() => publish(state))))
          : refresh
        const checked = held || synced !== connection.revision() ? yield* Effect.either(check) : Either.void
        return yield* Effect.provideService(call(state[gate]), Outage, Either.mapLeft(checked, notSent))
      })

    const listing = yield* FiberHandle.make<void, never>()
    const notices = yield* Queue.sliding<undefined>(1)
    yield* Effect.acquireRelease(
      Effect.sync(() => connection.listen(({ method }) => method === toolsChanged && notices.unsafeOffer(undefined))),
      (stop) => Effect.sync(stop)
    )
    yield* refreshOrWarn
    yield* Queue.take(notices).pipe(
      Effect.zipRight(Effect.sleep(settle)),
      Effect.zipRight(refreshOrWarn),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped
    )

    const explain = (error: CallError): CallError => {
      const cause = error._tag === "ToolFailed" ? error.error : undefined
      if (cause instanceof NotSent) return notSent(unavailable(upstream, cause))
      return cause instanceof Unanswered ? unavailable(upstream, cause) : error
    }

    return {
      list: (context) =>
        Effect.gen(function* () {
          yield* FiberHandle.run(listing, refreshOrWarn, { onlyIfMissing: true })
          yield* Effect.timeoutOption(FiberHandle.awaitEmpty(listing), listingPatience)
          const { catalog, tools } = state
          return (yield* tools.usable(context)).flatMap((name) => catalog.tools.get(name)?.served ?? [])
        }),
      find: (name) => Effect.sync(() => state.catalog.tools.get(name)?.served),
      call: (context, name, input, control) =>
        through("tools", [context, name, input], (gate) =>
          gate.call<unknown, Json>(context, name, input, control)
        ).pipe(
          Effect.catchAll((error): Effect.Effect<ToolResult<Json>, CallError> =>
            error._tag === "ToolFailed" && error.error instanceof ErrorResult
              ? Effect.succeed({ value: error.error.result, entryId: null, replayed: false })
              : Effect.fail(explain(error))
          )
        ),
      read: (context, method, params) =>
        Effect.mapBoth(
          through("reads", [context, toolNameOf(method), params], (gate) =>
            gate.call<unknown, JsonObject>(context, toolNameOf(method), params)
          ),
          { onSuccess: ({ value }) => value, onFailure: explain }
        ),
      changes: Stream.fromPubSub(changed)
    }
  })
