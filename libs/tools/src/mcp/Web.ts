import { EventEmitter } from "node:events"
import type { ApprovalService } from "@countersign/approvals"
import { limits, type Refusal, type RequestContext } from "@countersign/model"
import type { McpRequestContext, RequestId, Server } from "@modelcontextprotocol/server"
import { Effect, type Scope, Stream } from "effect"
import { type McpOptions, serverFactory } from "./Binding.js"

export interface McpWebOptions extends McpOptions {
  /** The default is the limit of a tool's input. */
  readonly maxBodyBytes?: number | undefined
  /** When it completes, calls stop waiting for approval and answer, so that a server can drain. */
  readonly closing?: Effect.Effect<void> | undefined
}

/**
 * It checks neither credentials, nor Host and Origin, nor rate: whoever calls it has done that.
 * `recheck` authenticates the request again after a wait for approval.
 */
export type McpWebHandler = (
  request: Request,
  context: RequestContext,
  recheck?: Effect.Effect<RequestContext, Refusal>
) => Promise<Response>

type Known = Readonly<{ context: RequestContext; recheck: Effect.Effect<RequestContext, Refusal> }>

/** Streamable HTTP. It keeps no sessions, so any process can answer any request. */
export const mcpWebHandler = (
  options: McpWebOptions
): Effect.Effect<McpWebHandler, never, ApprovalService | Scope.Scope> =>
  Effect.gen(function* () {
    const { source, maxBodyBytes = limits.payloadBytes, closing = Effect.never } = options
    const { createMcpHandler } = yield* Effect.promise(() => import("@modelcontextprotocol/server"))
    const serverFor = yield* serverFactory(options)
    const cancellations = new EventEmitter().setMaxListeners(0)

    const factory = ({ authInfo, era }: McpRequestContext): Server => {
      const { context, recheck } = authInfo?.extra as Known
      // A 2025 client cancels in a request of its own, which reaches another server. Two clients with one token can
      // share an id, so this only ends a wait, which costs the wrong call nothing but an early answer.
      const keyOf = (id: RequestId | undefined): string =>
        JSON.stringify([{ ...context, traceId: null, correlationId: null }, id])
      const cancelled = (id: RequestId): Effect.Effect<void> =>
        Effect.async((resume) => {
          const listener = (): void => resume(Effect.void)
          cancellations.once(keyOf(id), listener)
          return Effect.sync(() => void cancellations.off(keyOf(id), listener))
        })
      const server = serverFor({
        context: Effect.succeed(context),
        recheck,
        stopWaiting: (id) => (era === "legacy" ? Effect.raceFirst(closing, cancelled(id)) : closing)
      })
      if (era === "legacy") {
        server.setNotificationHandler("notifications/cancelled", ({ params }) => {
          cancellations.emit(keyOf(params.requestId))
        })
      }
      return server
    }

    const handler = yield* Effect.acquireRelease(
      Effect.sync(() => createMcpHandler(factory, { maxRequestBodySize: maxBodyBytes })),
      ({ close }) => Effect.promise(close)
    )
    yield* Effect.forkScoped(Stream.runForEach(source.changes, () => Effect.sync(() => handler.notify.toolsChanged())))

    return (request, context, recheck = Effect.succeed(context)) =>
      handler.fetch(request, { authInfo: { token: "", clientId: "", scopes: [], extra: { context, recheck } } })
  })
