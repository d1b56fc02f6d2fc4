import { ApprovalService } from "@countersign/approvals"
import { packageVersion } from "@countersign/files"
import { errorJson, fromTraceparent, inTrace, type Refusal, type RequestContext } from "@countersign/model"
import type { CallToolRequest, CallToolResult, RequestId, Server, ServerContext } from "@modelcontextprotocol/server"
import { Cause, Duration, Effect, Exit, FiberSet, type Scope } from "effect"
import { callAndWait, type WaitProgress } from "../CallAndWait.js"
import { discreet, traceOf } from "../Discretion.js"
import { type ProgressListener, ReportProgress, type ToolSource } from "../ToolSource.js"
import { readArguments } from "./Arguments.js"
import { listed } from "./Listing.js"
import { failed, succeeded } from "./Results.js"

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
  /** Adds handlers and capabilities to each server before it is connected. */
  readonly extend?: ((server: Server) => void) | undefined
}

/** Who is at the other end of one server. */
export interface Peer {
  readonly context: Effect.Effect<RequestContext, Refusal>
  /** The same, read afresh after a wait. */
  readonly recheck: Effect.Effect<RequestContext, Refusal>
  /** Completes when this request should stop waiting for approval. */
  readonly stopWaiting?: (id: RequestId) => Effect.Effect<void>
}

const longestWaitSeconds = 300

const defaultInstructions =
  "Calls to these tools are checked and recorded by Countersign. A call that ends in APPROVAL_REQUIRED has not run: " +
  "tell your user, and repeat it with the same arguments once a person has approved. Every error says what to do next."

const reporter =
  ({ mcpReq }: ServerContext) =>
  ({ approvalId, waitedSeconds: progress, totalSeconds: total }: WaitProgress): Effect.Effect<void> => {
    const progressToken = mcpReq._meta?.progressToken
    if (progressToken === undefined) return Effect.void
    const params = { progressToken, progress, total, message: `Waiting for a person to decide request ${approvalId}.` }
    return Effect.ignore(Effect.tryPromise(() => mcpReq.notify({ method: "notifications/progress", params })))
  }

/** A tool's own progress. It counts on from the seconds waited, since progress must never fall. */
const toolReporter = ({ mcpReq }: ServerContext, waited: () => number): ProgressListener | undefined => {
  const progressToken = mcpReq._meta?.progressToken
  if (progressToken === undefined) return undefined
  return ({ progress, total, ...rest }) => {
    const counts = { progress: waited() + progress, ...(total !== undefined && { total: waited() + total }) }
    mcpReq.notify({ method: "notifications/progress", params: { ...rest, ...counts, progressToken } }).catch(() => {})
  }
}

/** Makes servers for a source. Their requests are interrupted when the scope closes. */
export const serverFactory = (
  options: McpOptions
): Effect.Effect<(peer: Peer) => Server, never, ApprovalService | Scope.Scope> =>
  Effect.gen(function* () {
    const { source, wait = 0, name = "countersign", instructions = defaultInstructions, extend } = options
    // Loaded only here, so that commands which serve nothing start fast.
    const sdk = yield* Effect.promise(() => import("@modelcontextprotocol/server"))
    const version = packageVersion()
    const approvals = yield* ApprovalService
    const fork = yield* FiberSet.makeRuntime()
    const usual = Duration.toSeconds(wait)
    const limits = { usual, most: Math.max(usual, longestWaitSeconds) }

    const answer = <A>(
      work: Effect.Effect<A, Refusal>,
      { mcpReq: { signal, _meta }, http }: ServerContext
    ): Promise<A> =>
      new Promise((resolve, reject) => {
        const parent = fromTraceparent(_meta?.traceparent) ?? fromTraceparent(http?.req?.headers.get("traceparent"))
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
          if (Exit.isSuccess(exit)) return resolve(exit.value)
          const [refusal] = Cause.failures(exit.cause)
          const { InvalidRequest, InternalError } = sdk.ProtocolErrorCode
          // A defect's own text may hold anything.
          reject(
            refusal === undefined
              ? new sdk.ProtocolError(InternalError, "The request was cut short, and may have taken effect.")
              : new sdk.ProtocolError(
                  refusal._tag === "Unavailable" ? InternalError : InvalidRequest,
                  refusal.message,
                  errorJson(refusal)
                )
          )
        })
      })

    const call = (peer: Peer, { params }: CallToolRequest, request: ServerContext): Effect.Effect<CallToolResult> =>
      Effect.flatMap(source.find(params.name), (tool) =>
        Effect.gen(function* () {
          const context = yield* peer.context
          const { input, control, waitSeconds } = yield* readArguments(tool, params.arguments ?? {}, limits)
          let waited = 0
          const onToolProgress = toolReporter(request, () => waited)
          const send = (caller: RequestContext, approved?: Readonly<{ approvalId: string }>) =>
            source.call(caller, params.name, input, { ...control, ...approved })
          return yield* callAndWait(approvals, context, send, {
            wait: Duration.seconds(waitSeconds),
            onProgress: (progress) => {
              waited = progress.waitedSeconds + 1
              return reporter(request)(progress)
            },
            recheck: peer.recheck,
            until: peer.stopWaiting?.(request.mcpReq.id)
          }).pipe(Effect.provideService(ReportProgress, onToolProgress))
        }).pipe(
          discreet,
          Effect.match({ onFailure: (error) => failed(tool, error), onSuccess: (result) => succeeded(tool, result) })
        )
      )

    return (peer) => {
      const server = new sdk.Server({ name, version }, { capabilities: { tools: { listChanged: true } }, instructions })
      const list = Effect.map(Effect.flatMap(peer.context, source.list), (tools) => ({
        tools: tools.map((tool) => listed(tool, limits))
      }))
      server.setRequestHandler("tools/list", (_, request) => answer(discreet(list), request))
      server.setRequestHandler("tools/call", (message, request) => answer(call(peer, message, request), request))
      extend?.(server)
      return server
    }
  })
