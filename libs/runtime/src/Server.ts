import { createServer, type Server } from "node:http"
import { type AddressInfo, isIPv6 } from "node:net"
import { bearerAuthentication, makeOpenId, rateLimitLayer, SignIns } from "@countersign/access"
import { ToolActionPolicyGate } from "@countersign/actions"
import { makeApp } from "@countersign/http"
import { BackgroundWorker } from "@countersign/jobs"
import { errorText, InvalidConfig, toExternalSpan, type Unavailable } from "@countersign/model"
import { Names } from "@countersign/payloads"
import { slackCallbacks } from "@countersign/slack"
import * as HttpApp from "@effect/platform/HttpApp"
import { currentTracerDisabledWhen, withTracerDisabledWhenEffect } from "@effect/platform/HttpMiddleware"
import { makeHandler } from "@effect/platform-node/NodeHttpServer"
import { trace } from "@opentelemetry/api"
import { Context, Effect, Layer, ManagedRuntime, Runtime, type Scope, Tracer } from "effect"
import { upstreamSources } from "./Gateway.js"
import { type CountersignOptions, type CountersignServices, servingLayer } from "./Layers.js"
import { serveDefaults } from "./ServeConfig.js"
import { servedToolsLayer } from "./Served.js"
import { toolServices } from "./Services.js"

export interface Address {
  readonly host?: string | undefined
  readonly port?: number | undefined
}

export interface CountersignHttpService {
  /** Answers `/v1`, `/mcp` and the console, for a host's own Effect server. */
  readonly app: HttpApp.Default<never, Scope.Scope>
  /** Listens until the scope closes, and then drains. It gives the URL. The default address is the configuration's. */
  readonly listen: (address?: Address) => Effect.Effect<string, InvalidConfig, Scope.Scope>
  /** A link that signs one browser in to the console at `url` with this token. It works once, within an hour. */
  readonly signInLink: (url: string, token: string) => Effect.Effect<string, Unavailable>
  /** Fails readiness, refuses new requests, ends long polls, and waits up to 25 seconds for calls in flight. It is final. */
  readonly drain: Effect.Effect<void>
}

/** The library's span of a request holds its query string and headers. The app makes one that does not. */
const withoutLibrarySpan = withTracerDisabledWhenEffect(() => true)

const inUrl = (host: string): string => (isIPv6(host) ? `[${host}]` : host)

const consoleAt = (url: string): string => url.replace(/\/?$/, "/")

const isEveryAddress = (host: string): boolean => host === "0.0.0.0" || host === "::"

const bind = (server: Server, host: string, port: number): Effect.Effect<void, InvalidConfig> =>
  Effect.async((resume) => {
    const refused = (error: NodeJS.ErrnoException): void => {
      const why = error.code === "EADDRINUSE" ? "the port is in use. Choose another" : errorText(error)
      resume(new InvalidConfig({ message: `Cannot listen on ${inUrl(host)}:${port}: ${why}.` }))
    }
    try {
      server.on("error", refused).listen({ host, port }, () => resume(Effect.void))
    } catch (error) {
      refused(error as Error)
    }
  })

const close = (server: Server): Effect.Effect<void> =>
  Effect.async((resume) => void server.close(() => resume(Effect.void)).closeAllConnections())

const make = <R>({ config = {} }: CountersignOptions<R>) =>
  Effect.gen(function* () {
    const serve = config.serve ?? {}
    const authentication = Layer.mapError(
      serve.authentication ?? bearerAuthentication(serve.jwt),
      (error) => new InvalidConfig({ message: `serve.authentication failed: ${errorText(error)}` })
    )
    const { pendingApprovals = serveDefaults.pendingApprovals } = serve
    const { failedSignInsPerMinute = serveDefaults.failedSignInsPerMinute } = serve
    const services = yield* Layer.build(
      Layer.mergeAll(
        servedToolsLayer({ extra: yield* upstreamSources(config), pendingApprovals }),
        authentication,
        SignIns.Default,
        Names.Default,
        rateLimitLayer(serve.requestsPerMinute ?? serveDefaults.requestsPerMinute)
      )
    )
    const allowedHosts = [...(serve.allowedHosts ?? [])]
    const openId = serve.openId && (yield* makeOpenId(serve.openId, consoleAt(config.publicUrl as string)))
    const byHost = serve.authentication !== undefined
    const callbacks = yield* slackCallbacks(config.slack)
    const { app, drain } = yield* Effect.provide(
      makeApp({ ...serve, allowedHosts, pendingApprovals, failedSignInsPerMinute, openId, byHost, callbacks }),
      services
    )

    const listen: CountersignHttpService["listen"] = ({
      host = serve.host ?? serveDefaults.host,
      port = serve.port ?? serveDefaults.port
    } = {}) =>
      Effect.gen(function* () {
        // The library's own server stops answering before it closes, and a readiness check has to be answered.
        const server = createServer(yield* withoutLibrarySpan(makeHandler(app)))
        yield* Effect.acquireRelease(bind(server, host, port), () => Effect.zipRight(drain, close(server)))
        const name = isEveryAddress(host) ? "localhost" : inUrl(host)
        allowedHosts.push(name)
        return `http://${name}:${(server.address() as AddressInfo).port}`
      })

    const signInLink: CountersignHttpService["signInLink"] = (url, token) =>
      Effect.map(Context.get(services, SignIns).link(`Bearer ${token}`), (code) => `${consoleAt(url)}#/sign-in/${code}`)

    return { app, listen, signInLink, drain }
  })

/** The HTTP API and MCP over Streamable HTTP, behind authentication and the limits in the configuration's `serve`. */
export class CountersignHttp extends Context.Tag("countersign/CountersignHttp")<
  CountersignHttp,
  CountersignHttpService
>() {
  /** Use it in place of `Countersign.layer`, whose services it also gives. It opens no port by itself. */
  static readonly layer = <R = never>(
    options: CountersignOptions<R> = {}
  ): Layer.Layer<CountersignHttp | CountersignServices, InvalidConfig | Unavailable> =>
    Layer.scoped(CountersignHttp, make(options)).pipe(
      Layer.provideMerge(servingLayer(options)),
      Layer.map(Context.pick(...toolServices, ToolActionPolicyGate, BackgroundWorker, CountersignHttp))
    )
}

export interface HttpHandler {
  /** Give it the requests for `/v1`, `/mcp` and its OAuth metadata, and for the console `/` and `/assets`, with their paths as they are. */
  readonly fetch: (request: Request) => Promise<Response>
  /** Drains, and then closes the database. */
  readonly close: () => Promise<void>
}

export const openHandler = async <R>(
  options: CountersignOptions<R>,
  app: HttpApp.Default<never, CountersignHttp | Scope.Scope>
): Promise<HttpHandler> => {
  const runtime = ManagedRuntime.make(CountersignHttp.layer(options))
  const started = await Effect.runPromise(Effect.either(runtime.runtimeEffect))
  if (started._tag === "Left") throw started.left
  const quiet = Runtime.setFiberRef(started.right, currentTracerDisabledWhen, () => true)
  const handler = HttpApp.toWebHandlerRuntime(quiet)(app)
  const inCallerSpan = (): Context.Context<never> | undefined => {
    const span = trace.getActiveSpan()?.spanContext()
    return span && Context.make(Tracer.ParentSpan, toExternalSpan(span))
  }
  return { fetch: (request) => handler(request, inCallerSpan()), close: () => runtime.dispose() }
}

/** The same as a web-standard handler, for code without Effect. */
export const openHttpHandler = <R = never>(options: CountersignOptions<R> = {}): Promise<HttpHandler> =>
  openHandler(
    options,
    Effect.flatMap(CountersignHttp, ({ app }) => app)
  )
