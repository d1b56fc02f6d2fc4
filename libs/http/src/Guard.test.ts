import { Authentication } from "@countersign/access"
import { LedgerStore } from "@countersign/ledger"
import { Unauthenticated, Unavailable } from "@countersign/model"
import { query, start, testDatabase } from "@countersign/testing"
import * as HttpApp from "@effect/platform/HttpApp"
import * as HttpRouter from "@effect/platform/HttpRouter"
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { CountersignHttp, openHttpHandler } from "countersign/http"
import { Deferred, Effect, Layer } from "effect"
import { expect, it, onTestFinished, vi } from "vitest"
import { bodyBytes } from "./Body.js"
import { entry, serve, tool, tools } from "./server.fixture.js"

it("checks Host and Origin on both surfaces, and answers a listed origin's preflight", async () => {
  const listed = "https://admin.example.com"
  const { url, staff, raw, anonymous } = await serve({
    serve: { allowedHosts: ["ledger.example.com"], allowedOrigins: [listed] }
  })
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/)
  const maria = await staff()
  const withHost = (path: string, host: string) => {
    const { request, answer } = raw("GET", path, { host, authorization: `Bearer ${maria.secret}` })
    request.end()
    return answer
  }
  for (const path of ["/v1/me", "/mcp"]) {
    for (const host of [
      "other.example.com",
      "localhost.example.com",
      "localhost@other.example.com",
      "localhost:99999"
    ]) {
      expect(await withHost(path, host)).toMatchObject({ status: 403, body: { reason: "HostNotAllowed" } })
    }
    for (const origin of ["https://other.example.com", "null", "http://127.0.0.1:1"]) {
      expect(await maria(`GET ${path}`, undefined, { origin })).toMatchObject({
        status: 403,
        body: { reason: "OriginNotAllowed" }
      })
    }
  }
  expect((await withHost("/v1/me", "Ledger.example.com:443")).status).toBe(200)
  expect((await withHost("/v1/health/ready", "other.example.com")).status).toBe(200)
  expect((await maria("GET /v1/me", undefined, { origin: url })).status).toBe(200)
  const preflight = await anonymous("OPTIONS /v1/me", undefined, { origin: listed })
  expect([preflight.status, preflight.headers.get("access-control-allow-origin")]).toEqual([204, listed])
  expect((await anonymous("GET /v1/me", undefined, { origin: listed })).status).toBe(401)
})

it("answers every mistake with a problem that quotes no value", async () => {
  const { staff, anonymous, raw } = await serve()
  const maria = await staff()
  const mistakes = [
    [404, "no such route", "GET /v1/nothing"],
    [404, "no such route", "GET /nothing"],
    [405, "takes POST or GET", "DELETE /v1/entries"],
    [415, "application/json", "POST /v1/entries", "SECRET", { "content-type": "text/plain" }],
    [400, "not JSON", "POST /v1/entries", '{"a": SECRET'],
    [400, "not JSON", "POST /v1/entries", ""],
    [400, "not JSON", "POST /v1/entries", Buffer.from([0x22, 0xff, 0x22])],
    [400, "body must be an object", "POST /v1/entries", '"SECRET"'],
    [400, "status must be", "POST /v1/entries", { ...entry, status: "SECRET" }],
    [400, "targetId is missing", "POST /v1/entries", { ...entry, targetId: undefined }],
    [400, "summary holds a NUL", "POST /v1/entries", { ...entry, summary: "SECRET\0" }],
    [400, "limit must be a whole number from 1 to 200", "GET /v1/entries?limit=SECRET"],
    [400, "targetId must be", "GET /v1/entries?targetId=SECRET&targetId=b"],
    [400, "organizationId is not a known field", "GET /v1/entries?organizationId=SECRET"],
    [400, "query must be empty", "GET /v1/me?organizationId=SECRET"],
    [400, "cursor is not one", "GET /v1/entries?cursor=SECRET"],
    [400, "name must be", "GET /v1/checkpoints/SECRET%2Fb"],
    [400, "NUL", "GET /v1/approvals/SECRET%00"],
    [
      400,
      "leaseGeneration must be",
      "POST /v1/sessions/rebind",
      { workerSession: "w", task: "t", leaseGeneration: "SECRET" }
    ],
    [400, "not honoured", "POST /v1/delegations", {}, { "idempotency-key": "SECRET" }],
    [404, "no such route", "GET /v1/entries/%E0%A4%A"]
  ] as const
  for (const [status, detail, ...request] of mistakes) {
    const { body, headers } = await maria(...request)
    expect(body, request[0]).toMatchObject({
      status,
      detail: expect.stringContaining(detail),
      code: expect.any(String)
    })
    expect(headers.get("content-type")).toBe("application/problem+json")
    expect(JSON.stringify(body)).not.toContain("SECRET")
  }
  expect((await maria("DELETE /v1/entries")).headers.get("allow")).toBe("POST, GET")
  expect((await anonymous("GET /v1/nothing")).headers.get("www-authenticate")).toBe('Bearer realm="countersign"')
  const wrong = await anonymous("GET /v1/me", undefined, { authorization: "Bearer x" })
  expect(wrong.headers.get("www-authenticate")).toContain('error="invalid_token"')

  // Neither request ever ends, so the answer cannot have waited for the body.
  for (const path of ["/v1/entries", "/mcp"]) {
    const authorization = `Bearer ${maria.secret}`
    const declared = raw("POST", path, { authorization, "content-length": String(bodyBytes + 1) })
    declared.request.flushHeaders()
    const streamed = raw("POST", path, { authorization, "transfer-encoding": "chunked" })
    streamed.request.write(Buffer.alloc(bodyBytes + 1))
    for (const { answer } of [declared, streamed])
      expect(await answer).toMatchObject({ status: 413, body: { code: "INVALID_INPUT" } })
  }
})

it("refuses what is far past a limit before it parses or decodes it", async () => {
  const maria = await (await serve()).staff()
  // These are not JSON, and not an entry, so the answers show which check came first.
  for (const path of ["/v1/tools/send/calls", "/mcp"]) {
    const { body } = await maria(`POST ${path}`, "[".repeat(1000))
    expect(body).toMatchObject({ code: "INVALID_INPUT", detail: expect.stringContaining("64 levels") })
    const many = await maria(`POST ${path}`, `[${"{},".repeat(3_000_000)}`)
    expect(many.body).toMatchObject({ code: "INVALID_INPUT", detail: expect.stringContaining("100,000 JSON values") })
  }
  const large = "x".repeat(600_000)
  const attachments = [{ payloadKind: "note", contents: large }]
  const entry = { actionName: "note.add", targetType: "note", targetId: "n1", attachments }
  expect((await maria("POST /v1/entries", entry)).status).toBe(201)
  const sensitiveReadDetail = { disclosedFieldSet: Array(90_000).fill("field") }
  expect((await maria("POST /v1/entries", { ...entry, sensitiveReadDetail })).body).toMatchObject({ field: "entry" })
})

it("limits a principal's rate across both surfaces, and its pending approvals", async () => {
  const { staff } = await serve({ serve: { requestsPerMinute: 3, pendingApprovals: 1 } })
  const maria = await staff()
  expect((await maria("POST /v1/tools/purge/calls", { input: { id: "m1" } })).status).toBe(409)
  const another = await maria("POST /v1/approvals", { tool: "purge", input: { id: "m2" } })
  expect(another).toMatchObject({ status: 429, body: { reason: "TooManyPending" } })
  await maria("POST /mcp", {})
  const limited = await maria("GET /v1/me")
  expect(limited).toMatchObject({ status: 429, body: { code: "UNAVAILABLE", reason: "RateLimited" } })
  expect(Number(limited.headers.get("retry-after"))).toBeGreaterThan(1)
  expect((await (await staff("noor"))("GET /v1/me")).status).toBe(200)
})

it("refuses an MCP batch, which would count as one request", async () => {
  const maria = await (await serve()).staff()
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "send", arguments: { id: "m1" } } }
  const accept = "application/json, text/event-stream"
  for (const padding of ["", "\ufeff \n"]) {
    const answer = await maria("POST /mcp", padding + JSON.stringify([call]), { accept })
    expect(answer).toMatchObject({ status: 400, body: { code: "INVALID_INPUT" } })
  }
  expect((await maria("GET /v1/entries?targetType=mail")).body.data).toEqual([])
})

it("serves as a web handler under a host's own authentication, and keeps failures to itself", async () => {
  const authentication = Layer.succeed(Authentication, {
    authenticate: ({ cookie }) => {
      if (cookie === "bug") return Effect.dieMessage("SECRET")
      if (cookie === "outage") return new Unavailable({ reason: "Unreachable", message: "SECRET" })
      return cookie
        ? Effect.succeed({ userId: cookie, scopes: ["mail"] })
        : new Unauthenticated({ message: "Sign in." })
    }
  })
  const { options } = await testDatabase()
  const handler = await openHttpHandler({ ...options, config: { tools, serve: { authentication } } })
  onTestFinished(handler.close)
  const post = async (cookie: string, body: string | null = '{"input":{"id":"m1"}}') => {
    const headers = { cookie, "content-type": "application/json" }
    return (
      await handler.fetch(new Request("http://localhost/v1/tools/send/calls", { method: "POST", headers, body }))
    ).json()
  }
  expect(await post("maria")).toMatchObject({ value: { did: "m1" } })
  expect(await post("maria", null)).toMatchObject({ status: 400 })
  expect(await post("maria", " ".repeat(bodyBytes + 1))).toMatchObject({ status: 413 })
  expect(await post("")).toMatchObject({ status: 401, detail: "Sign in." })
  const { url, method, headers, body, signal } = new Request("http://localhost/v1/tools/send/calls", {
    method: "POST",
    headers: { host: "localhost", cookie: "maria", "content-type": "application/json" },
    body: '{"input":{"id":"m2"}}'
  })
  const ofAnotherClass = { url, method, headers, body, signal } as Request
  expect(await (await handler.fetch(ofAnotherClass)).json()).toMatchObject({ value: { did: "m2" } })
  const failures = [await post("bug"), await post("outage")]
  expect(failures).toMatchObject([
    { code: "INTERNAL_ERROR", status: 500 },
    { code: "UNAVAILABLE", status: 503 }
  ])
  expect(JSON.stringify(failures)).not.toContain("SECRET")

  for (const serve of [{ allowedHosts: ["a.example.com:80"] }, { allowedOrigins: ["*"] }, { port: -1 }]) {
    await expect(openHttpHandler({ ...options, config: { serve } })).rejects.toThrow(`serve.${Object.keys(serve)[0]}`)
  }
})

it("mounts under a prefix in a host's Effect router", async () => {
  const { run, staff } = await serve()
  const { app } = await run(CountersignHttp)
  const host = HttpApp.toWebHandler(HttpRouter.mountApp(HttpRouter.empty, "/ledger", app))
  const get = (headers: Record<string, string>) =>
    host(new Request("http://localhost/ledger/v1/entries?limit=1", { headers }))
  expect((await get({})).status).toBe(401)
  expect((await (await get({ authorization: `Bearer ${(await staff()).secret}` })).json()).data).toHaveLength(1)
})

it("drains: readiness fails, long polls end, and calls in flight finish", async () => {
  const release = Effect.runSync(Deferred.make<string>())
  const slow = tool("slow", {}, () => Deferred.await(release))
  const { url, run, stop, staff, anonymous } = await serve({
    tools: [...tools, slow],
    serve: { approvalWait: "50 seconds" }
  })
  const maria = await staff()
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: { pin: "2026-07-28" } } })
  onTestFinished(() => client.close())
  const requestInit = { headers: { authorization: `Bearer ${maria.secret}` } }
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit }))
  const subscription = await client.listen({ toolsListChanged: true })

  const { id } = (await maria("POST /v1/approvals", { tool: "purge", input: { id: "m0" } })).body
  const polls = [
    maria(`GET /v1/approvals/${id}/wait?waitSeconds=55`),
    maria("GET /v1/tail?targetId=none&waitSeconds=55"),
    maria("POST /v1/tools/purge/calls", { input: { id: "m1" } }),
    client.callTool({ name: "purge", arguments: { id: "m2" } })
  ]
  const calls = [
    maria("POST /v1/tools/slow/calls", { input: { id: "m3" } }),
    client.callTool({ name: "slow", arguments: { id: "m4" } })
  ]
  const begun = Effect.flatMap(LedgerStore, (ledger) => ledger.list({ targetType: "mail" }))
  await vi.waitUntil(async () => new Set((await run(begun)).data.map(({ targetId }) => targetId)).size === 5, 20_000)

  const stopped = stop()
  expect(await Promise.all(polls)).toMatchObject([
    { body: { status: "pending" } },
    { body: { data: [] } },
    { body: { code: "APPROVAL_REQUIRED" } },
    { isError: true }
  ])
  await subscription.closed
  expect(await anonymous("GET /v1/health/ready")).toMatchObject({ status: 503, body: { reason: "Draining" } })
  expect((await anonymous("GET /v1/health/live")).status).toBe(200)
  expect(await maria("GET /v1/me")).toMatchObject({ status: 503, body: { reason: "Draining" } })

  Effect.runSync(Deferred.succeed(release, "done"))
  expect(await Promise.all(calls)).toMatchObject([
    { body: { value: "done" } },
    { content: [{ text: expect.stringContaining("done") }] }
  ])
  await stopped
  await expect(anonymous("GET /v1/health/live")).rejects.toThrow()
}, 24_000)

it("is not ready once a migration has excluded it, and says why", async () => {
  const { options, staff, anonymous } = await serve()
  const maria = await staff()
  const { run } = await start({}, options)
  await run(query("create or replace view countersign.compatibility as select 9999 as oldest_code"))
  for (const answer of [await anonymous("GET /v1/health/ready"), await maria("GET /v1/me")]) {
    expect(answer).toMatchObject({ status: 503, body: { reason: "Schema" } })
  }
})
