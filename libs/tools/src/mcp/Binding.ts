import { ApprovalService } from "@countersign/approvals"
import { packageVersion as version } from "@countersign/files"
import { errorJson, fromTraceparent, inTrace, RawJson, type Refusal } from "@countersign/model"
import type { Payloads } from "@countersign/payloads"
import type { Server, ServerCapabilities, ServerContext } from "@modelcontextprotocol/server"
import { Cause, Duration, Effect, Exit, FiberSet, type Scope } from "effect"
import { discreet, traceOf } from "../Discretion.js"
import type { ToolSource } from "../ToolSource.js"
import { callHandler } from "./Calls.js"
import { listed } from "./Listing.js"
import { membersOf } from "./Members.js"
import { carriedBy, carry, type Carrying, errorCodes, RpcError, unchecked } from "./Messages.js"
import type { Handlers, McpRequest, Peer, Reply } from "./Peer.js"
import { type Questions, unknownState } from "./Questions.js"
import { makeTasks } from "./Tasks.js"
import { tasksExtension } from "./TaskViews.js"

export interface McpOptions {
  readonly source: ToolSource
  /**
   * How long a held call waits for its approval, unless it sends `_control.waitSeconds`. The default is not at all.
   * A call can ask for five minutes, or for this if it is longer.
   */
  readonly wait?: Duration.DurationInput | undefined
  /** The server's name. The default is `countersign`. */
  readonly name?: string | undefined
  /** For the model. The default explains held calls. */
  readonly instructions?: string | undefined
  /** The default is tools, with notice of their changes. */
  readonly capabilities?: ServerCapabilities | undefined
  /** For methods other than those of tools and tasks. */
  readonly handlers?: Handlers | undefined
  /** Given where the client may be asked for something. */
  readonly questions?: Questions | undefined
}

export type McpServices = ApprovalService | Payloads

const longestWaitSeconds = 300

const defaultInstructions =
  "Calls to these tools are checked and recorded by Countersign. A call that ends in APPROVAL_REQUIRED has not run: " +
  "tell your user, and repeat it with the same arguments once a person has approved. Every error says what to do next."

/** The requests that a modern server may answer with a question. */
const inRounds = ["tools/call", "prompts/get", "resources/read"]

const legacyTasks = { list: {}, cancel: {}, requests: { tools: { call: {} } } }

/** A defect's own text may hold anything. */
const toRpcError = (failure: Refusal | RpcError | undefined): RpcError => {
  if (failure === undefined)
    return new RpcError({ code: errorCodes.internal, message: "The request was cut short, and may have taken effect." })
  if (failure._tag === "RpcError") return failure
  const code = failure._tag === "Unavailable" ? errorCodes.internal : errorCodes.invalidRequest
  return new RpcError({ code, message: failure.message, data: errorJson(failure) })
}

/** Makes servers for a source. Their requests are interrupted when the scope closes. */
export const serverFactory = (
  options: McpOptions
): Effect.Effect<(peer: Peer) => Server, never, McpServices | Scope.Scope> =>
  Effect.gen(function* () {
    const { source, wait = 0, name = "countersign", instructions = defaultInstructions, questions } = options
    const { tasks: hasTasks, ...offered } = options.capabilities ?? { tools: { listChanged: true } }
    // Loaded only here, so that commands which serve nothing start fast.
    const sdk = yield* Effect.promise(() => import("@modelcontextprotocol/server"))
    const tasks = yield* makeTasks(source, questions)
    const fork = yield* FiberSet.makeRuntime()
    const usual = Duration.toSeconds(wait)
    const limits = { usual, most: Math.max(usual, longestWaitSeconds) }

    const ofTools: Handlers = {
      "tools/call": callHandler(source, yield* ApprovalService, tasks, limits),
      "tools/list": ({ peer }) =>
        Effect.map(Effect.flatMap(peer.context, source.list), (tools) =>
          RawJson.of({ tools: tools.map((tool) => listed(tool, limits, peer.era)) })
        )
    }
    const handlers = {
      legacy: { ...options.handlers, ...(offered.tools && { ...ofTools, ...tasks.handlers.legacy }) },
      modern: { ...options.handlers, ...(offered.tools && { ...ofTools, ...tasks.handlers.modern }) }
    }

    const reply = (request: McpRequest): Reply => {
      const { peer, params, sdk } = request
      const handler = Object.hasOwn(handlers[peer.era], sdk.method) ? handlers[peer.era][sdk.method] : undefined
      if (handler === undefined) return new RpcError({ code: errorCodes.methodNotFound, message: "Method not found" })
      const work = discreet(Effect.suspend(() => handler(request)))
      if (peer.era === "legacy" || !inRounds.includes(sdk.method)) return work
      return questions ? questions.inRounds(params, work) : params.has("requestState") ? unknownState() : work
    }

    const answer = (peer: Peer, params: unknown, { mcpReq, http }: ServerContext): Promise<Carrying> =>
      new Promise((resolve, reject) => {
        const { signal, _meta } = mcpReq
        const parent = fromTraceparent(_meta?.traceparent) ?? fromTraceparent(http?.req?.headers.get("traceparent"))
        const work = reply({ peer, params: membersOf(carriedBy(params)), sdk: mcpReq })
        const fiber = fork(
          Effect.tapDefect(inTrace(parent)(work), (cause) =>
            Effect.logError(`An MCP request failed with ${traceOf(Cause.squash(cause))}`)
          )
        )
        const cancel = (): void => fiber.unsafeInterruptAsFork(fiber.id())
        if (signal.aborted) cancel()
        signal.addEventListener("abort", cancel, { once: true })
        fiber.addObserver((exit) => {
          signal.removeEventListener("abort", cancel)
          if (Exit.isSuccess(exit)) resolve(carry(exit.value))
          else reject(toRpcError([...Cause.failures(exit.cause)][0]))
        })
      })

    class LegacyServer extends sdk.Server {
      /** Tasks are named only to a client that knows of them, unless the server that this stands in for has them. */
      override getCapabilities(): ServerCapabilities {
        const named = offered.tools && (hasTasks ?? this.getClientCapabilities()?.tasks)
        return { ...super.getCapabilities(), ...(named && { tasks: legacyTasks }) }
      }
    }

    return (peer) => {
      const extensions = peer.era === "modern" && offered.tools && { extensions: { [tasksExtension]: {} } }
      const Kind = peer.era === "modern" ? sdk.Server : LegacyServer
      const server = new Kind({ name, version }, { capabilities: { ...offered, ...extensions }, instructions })
      server.removeRequestHandler("logging/setLevel")
      // A handler that is set for its method would have the SDK check and rewrite its results.
      server.fallbackRequestHandler = ({ params }, request) => answer(peer, params, request)
      // In the modern era the SDK refuses these methods unless they have handlers of their own.
      for (const method of Object.keys(tasks.handlers.modern))
        server.setRequestHandler(method, { params: unchecked }, (params, request) => answer(peer, params, request))
      return server
    }
  })
