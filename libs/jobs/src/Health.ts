import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { errorText, InvalidConfig } from "@countersign/model"
import { Effect, type Scope } from "effect"

export interface HealthAddress {
  readonly host: string
  readonly port: number
}

/** Answers probes at the server's paths until the scope closes, and returns its URL. Neither touches the database. */
export const serveHealth = (
  { host, port }: HealthAddress,
  isReady: Effect.Effect<boolean>
): Effect.Effect<string, InvalidConfig, Scope.Scope> =>
  Effect.gen(function* () {
    const statusOf = (method: string | undefined, path: string | undefined): number => {
      if (path !== "/v1/health/live" && path !== "/v1/health/ready") return 404
      if (method !== "GET" && method !== "HEAD") return 405
      return path === "/v1/health/live" || Effect.runSync(isReady) ? 200 : 503
    }
    const server = createServer(({ method, url }, response) => {
      const status = statusOf(method, url?.split("?")[0])
      response.writeHead(status, {
        "content-type": "application/json",
        "cache-control": "no-store",
        allow: "GET, HEAD"
      })
      response.end(JSON.stringify({ status: status === 200 ? "ok" : response.statusMessage.toLowerCase() }))
    })
    yield* Effect.acquireRelease(
      Effect.tryPromise({
        try: () => once(server.listen(port, host), "listening"),
        catch: (error) => new InvalidConfig({ message: `Cannot serve health checks: ${errorText(error)}` })
      }),
      () => Effect.sync(() => server.close().closeAllConnections())
    )
    return `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`
  })
