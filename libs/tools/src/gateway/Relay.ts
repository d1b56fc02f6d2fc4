import type { CallError } from "@countersign/actions"
import { errorJson, type RequestContext } from "@countersign/model"
import type { Server, ServerCapabilities } from "@modelcontextprotocol/server"
import { Effect, Either, FiberSet, type Scope, Struct } from "effect"
import { discreet } from "../Discretion.js"
import type { JsonObject } from "../ToolSource.js"
import { type Read, reads } from "./Catalog.js"
import { type Connection, unavailable } from "./Connection.js"
import { Rejected } from "./Failures.js"
import { isHidden } from "./Rules.js"
import type { UpstreamSource } from "./UpstreamSource.js"

type Feature = (typeof reads)[Read] | "logging"

/** These neither return contents nor change anything but what the upstream tells us, so they are not recorded. */
const plain: Readonly<Record<string, Feature>> = {
  "resources/list": "resources",
  "resources/templates/list": "resources",
  "resources/subscribe": "resources",
  "resources/unsubscribe": "resources",
  "prompts/list": "prompts",
  "logging/setLevel": "logging"
}

const notices: Readonly<Record<string, Feature>> = {
  "notifications/resources/list_changed": "resources",
  "notifications/resources/updated": "resources",
  "notifications/prompts/list_changed": "prompts",
  "notifications/message": "logging"
}

/**
 * Gives a server what the upstream offers beside tools. Only the methods named here are passed on: a method that is
 * not known could be a way around the gate.
 */
export const makeRelay = (
  connection: Connection,
  offered: ServerCapabilities,
  read: UpstreamSource["read"],
  context: RequestContext
): Effect.Effect<(server: Server) => void, never, Scope.Scope> =>
  Effect.gen(function* () {
    const { upstream, sdk } = connection
    const run = yield* FiberSet.makeRuntimePromise()
    const shown = Object.entries(reads).flatMap(([method, feature]) => (isHidden(upstream, method) ? [] : [feature]))
    const features = [...shown, "logging" as const].filter((feature) => offered[feature])
    const only = (methods: Readonly<Record<string, Feature>>): ReadonlyArray<string> =>
      Object.keys(methods).filter((method) => features.includes(methods[method] as Feature))

    const answer = (method: string, params: JsonObject): Effect.Effect<JsonObject, CallError | Rejected> =>
      method in reads
        ? discreet(read(context, method as Read, params))
        : Effect.zipRight(connection.open, connection.request(method, params)).pipe(
            Effect.catchTag("NotSent", "Unanswered", (failure) => unavailable(upstream, failure))
          )

    const toError = (error: CallError | Rejected): Error => {
      if (error._tag === "Rejected") return error.cause
      if (error._tag === "ToolFailed" && error.error instanceof Rejected) return error.error.cause
      const { InternalError, InvalidRequest } = sdk.ProtocolErrorCode
      const code = error._tag === "Unavailable" || error._tag === "ToolFailed" ? InternalError : InvalidRequest
      return new sdk.ProtocolError(code, `${error.code}: ${error.message}`, errorJson(error))
    }

    let current: Server | undefined
    const relayed = only(notices)
    const stop = connection.listen(({ method, params }) => {
      if (relayed.includes(method)) current?.notification({ method, ...(params && { params }) }).catch(() => {})
    })
    yield* Effect.addFinalizer(() => Effect.sync(stop))

    const served = only({ ...plain, ...reads })
    return (server) => {
      current = server
      server.registerCapabilities(Struct.pick(offered, ...features))
      for (const method of served) server.removeRequestHandler(method)
      server.fallbackRequestHandler = async ({ method, params = {} }) => {
        if (!served.includes(method))
          throw new sdk.ProtocolError(sdk.ProtocolErrorCode.MethodNotFound, "Method not found")
        const { _meta, ...asked } = params
        return Either.getOrThrowWith(await run(Effect.either(answer(method, asked as JsonObject))), toError)
      }
    }
  })
