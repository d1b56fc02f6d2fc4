import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { PassThrough } from "node:stream"
import type { Refusal, RequestContext } from "@countersign/model"
import type { Harness } from "@countersign/testing"
import * as HttpApp from "@effect/platform/HttpApp"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js"
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { Effect, Exit, Scope } from "effect"
import { onTestFinished } from "vitest"
import type { McpOptions } from "./Binding.js"
import { serveMcpStdio } from "./Stdio.js"
import { mcpWebHandler } from "./Web.js"

const versions = ["1.x", "2.x", "2.x on 2026-07-28"] as const
export const pairs = versions.flatMap((version) => ["stdio", "http"].map((transport) => ({ version, transport })))

/** An official client of a source that is served in this process. */
export const connect = async (
  { run }: Harness,
  { version, transport }: (typeof pairs)[number],
  options: McpOptions & { context: Effect.Effect<RequestContext, Refusal>; onChange?: () => void }
) => {
  const scope = Effect.runSync(Scope.make())
  const info = { name: "test", version: "1" }
  const listChanged = options.onChange && { tools: { autoRefresh: false, debounceMs: 0, onChanged: options.onChange } }
  const mode = version === "2.x" ? "legacy" : { pin: "2026-07-28" }
  const client =
    version === "1.x"
      ? new Client1(info, { listChanged })
      : new Client(info, { listChanged, versionNegotiation: { mode } })
  onTestFinished(async () => {
    await client.close()
    await Effect.runPromise(Scope.close(scope, Exit.void))
  })

  if (transport === "stdio") {
    const [stdin, stdout] = [new PassThrough(), new PassThrough()]
    await run(Effect.forkIn(serveMcpStdio({ ...options, stdin, stdout }), scope))
    // The framing is the same in both directions, and the client's own transport can only spawn a process.
    await client.connect(new StdioServerTransport(stdout, stdin))
  } else {
    const handler = await run(Scope.extend(mcpWebHandler(options), scope))
    const context = await run(options.context)
    const app = HttpApp.fromWebHandler((request) => handler(request, context, options.context))
    const server = createServer(await run(NodeHttpServer.makeHandler(app)))
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve))
    const stop = Effect.sync(() => server.close().closeAllConnections())
    await run(Scope.addFinalizer(scope, stop))
    const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)
    await client.connect(version === "1.x" ? new Http1(url) : new StreamableHTTPClientTransport(url))
  }

  // Listing is what makes a client check results against output schemas.
  const list = async () => (await client.listTools()).tools
  await list()
  const call = (name: string, args: object, more?: object) =>
    version === "1.x"
      ? client.callTool({ name, arguments: args }, undefined, more)
      : client.callTool({ name, arguments: args }, more)
  return { list, call }
}
