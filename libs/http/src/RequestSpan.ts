import { annotate, currentTrace, fromTraceparent, inTrace, traced } from "@countersign/model"
import type * as HttpApp from "@effect/platform/HttpApp"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import { Effect } from "effect"
import { endpointsAt } from "./Routes.js"

/** The span has the route's pattern and the status. It has no path, query or header, which are a caller's text. */
export const inRequestSpan = <R>(app: HttpApp.Default<never, R>): HttpApp.Default<never, R> =>
  Effect.gen(function* () {
    const { method, url, headers } = yield* HttpServerRequest
    const [pathname = ""] = url.split("?")
    const paths = endpointsAt(pathname).flatMap((endpoint) => (endpoint.method === method ? [endpoint.path] : []))
    const route = pathname === "/mcp" || paths.includes(pathname) ? pathname : paths[0]
    const verb = /^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)$/.test(method) ? method : "_OTHER"
    // Mounted in a host's server, the request may have a span already.
    const parent = (yield* currentTrace) ? undefined : fromTraceparent(headers.traceparent)

    return yield* annotate({ "http.request.method": verb, ...(route && { "http.route": route }) }).pipe(
      Effect.zipRight(app),
      Effect.tap(({ status }) => annotate({ "http.response.status_code": status })),
      traced(route ? `${verb} ${route}` : verb, "server"),
      inTrace(parent)
    )
  })
