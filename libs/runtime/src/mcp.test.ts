import { refundTool, start, user } from "@countersign/testing"
import * as HttpApp from "@effect/platform/HttpApp"
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { TokenService } from "countersign"
import { CountersignHttp, mcpApp, openMcpHandler } from "countersign/mcp"
import { Effect } from "effect"
import { expect, it, onTestFinished } from "vitest"

const mounts = {
  openMcpHandler,
  mcpApp: async (options) => {
    const { handler, dispose } = HttpApp.toWebHandlerLayer(mcpApp, CountersignHttp.layer(options))
    return { fetch: handler, close: dispose }
  }
}

it.each(Object.keys(mounts))("%s serves MCP at any path, and only behind the guard", async (mount) => {
  const { run, database } = await start()
  const principal = { type: "agent", id: "a1" } as const
  const { secret } = await run(Effect.flatMap(TokenService, (tokens) => tokens.create(user(), { principal })))
  const config = { tools: [refundTool({ approval: "required" })], serve: { requestsPerMinute: 8 } }
  const handler = await mounts[mount]({ ...database, config })
  onTestFinished(handler.close)

  const url = new URL("http://localhost/v1/entries")
  const headers = { authorization: `Bearer ${secret}` }
  const client = new Client({ name: "test", version: "1" })
  const fetch = (to, init) => handler.fetch(new Request(to, init))
  await client.connect(new StreamableHTTPClientTransport(url, { fetch, requestInit: { headers } }))
  const held = await client.callTool({ name: "refund", arguments: { invoice: "i1", amount: 1 } })
  expect(held.structuredContent.error.code).toBe("APPROVAL_REQUIRED")
  await client.close()

  const status = async (init, to = url) => (await fetch(to, { method: "POST", headers, ...init })).status
  expect(await status({ headers: {} })).toBe(401)
  expect(await status({ headers: { ...headers, origin: "https://other.example" } })).toBe(403)
  expect(await status({}, new URL("http://other.example/mcp"))).toBe(403)
  expect(await status({ body: Buffer.alloc(10 << 20) })).toBe(413)
  expect(await Promise.all(Array.from({ length: 8 }, () => status({})))).toContain(429)
})
