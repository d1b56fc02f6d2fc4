import { Authentication } from "@countersign/access"
import type { ApprovalService } from "@countersign/approvals"
import { mcpWebHandler, ServedTools } from "@countersign/tools"
import * as HttpBody from "@effect/platform/HttpBody"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import { type Duration, Effect, type Scope, Stream } from "effect"
import { Drain } from "./Drain.js"
import { bodyBytes, type Visit } from "./Guard.js"
import { problem, problemResponse } from "./Problems.js"

/** JSON's white space, and the bytes of a byte order mark. */
const padding = [0x09, 0x0a, 0x0d, 0x20, 0xef, 0xbb, 0xbf]

const isBatch = (body: Uint8Array): boolean => body.find((byte) => !padding.includes(byte)) === "[".charCodeAt(0)

/** The SDK would run a hundred calls for one request of the caller's rate. MCP dropped batches in 2025-06-18. */
const noBatches = problem(400, "INVALID_INPUT", "JSON-RPC batches are not accepted. Send one message a request.")

/** MCP over Streamable HTTP, for requests that have passed the guard. */
export const mcpRoute = (
  wait: Duration.DurationInput | undefined
): Effect.Effect<
  (visit: Visit) => Effect.Effect<HttpServerResponse.HttpServerResponse, never, Scope.Scope>,
  never,
  ServedTools | ApprovalService | Authentication | Drain | Scope.Scope
> =>
  Effect.gen(function* () {
    const [source, authentication, drain] = yield* Effect.all([ServedTools, Authentication, Drain])
    const handler = yield* mcpWebHandler({ source, wait, maxBodyBytes: bodyBytes, closing: drain.begun })
    return ({ request, context, body: sent }) =>
      Effect.gen(function* () {
        if (isBatch(sent)) return problemResponse(noBatches)
        const hangUp = yield* Effect.acquireRelease(
          Effect.sync(() => new AbortController()),
          (controller) => Effect.sync(() => controller.abort())
        )
        const recheck = Effect.suspend(() => authentication.authenticate(Object.fromEntries(request.headers)))
        const response = HttpServerResponse.fromWeb(
          yield* Effect.promise(() => handler(new Request(request, { signal: hangUp.signal }), context, recheck))
        )
        // A subscription has no end of its own, and would hold a drain for all of its time.
        const { body } = response
        return body._tag === "Stream" && request.headers.get("mcp-method") === "subscriptions/listen"
          ? HttpServerResponse.setBody(
              response,
              HttpBody.stream(Stream.interruptWhen(body.stream, drain.begun), body.contentType)
            )
          : response
      })
  })
