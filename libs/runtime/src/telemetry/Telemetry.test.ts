import { readFileSync } from "node:fs"
import { TokenService } from "@countersign/access"
import { ApprovalService } from "@countersign/approvals"
import { BackgroundWorker, warningCodes } from "@countersign/jobs"
import { LedgerStore } from "@countersign/ledger"
import { Database } from "@countersign/sql"
import { agent, repositoryRoot, start, testDatabase, user } from "@countersign/testing"
import { context, metrics, SpanStatusCode, trace } from "@opentelemetry/api"
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks"
import * as Metrics from "@opentelemetry/sdk-metrics"
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base"
import { Checkpoints, defineTool, ToolActionPolicyGate } from "countersign"
import { CountersignHttp } from "countersign/http"
import * as Promises from "countersign/promises"
import { Effect, Layer, Schema, Tracer } from "effect"
import { expect, it, onTestFinished, vi } from "vitest"

/** What a host application does. */
const hostSdk = () => {
  const spans = new InMemorySpanExporter()
  const points = new Metrics.InMemoryMetricExporter(Metrics.AggregationTemporality.CUMULATIVE)
  const meters = new Metrics.MeterProvider({
    readers: [new Metrics.PeriodicExportingMetricReader({ exporter: points })]
  })
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(spans)] }))
  metrics.setGlobalMeterProvider(meters)
  onTestFinished(() => [context, trace, metrics].forEach((api) => api.disable()))
  onTestFinished(() => meters.shutdown())
  const ancestry = (span): Array<string> => {
    const parentId = span.parentSpanContext?.spanId
    const parent = spans.getFinishedSpans().find((other) => other.spanContext().spanId === parentId)
    return [...(parent ? ancestry(parent) : parentId ? [parentId] : []), span.name]
  }
  return {
    spans: () => spans.getFinishedSpans(),
    paths: () => spans.getFinishedSpans().map((span) => ancestry(span).join(" > ")),
    collect: async () => (await meters.forceFlush(), points.getMetrics().at(-1)!.scopeMetrics[0]!.metrics)
  }
}

const input = Schema.Struct({ id: Schema.String, note: Schema.optional(Schema.String) })
const action = (name: string) => ({ name, targetType: "mail", commandTargetField: "id" })
const tool = (name: string, policy = {}, handler = (given) => Effect.succeed(given)) =>
  defineTool({ name, description: "", input, action: { ...action(name), ...policy }, handler })
const tools = [
  tool("send"),
  tool("purge", { approval: "required" }),
  tool("hang", { deadline: "20 millis" }, () => Effect.never),
  tool("fail", {}, ({ note }) => Effect.withSpan(Effect.fail(new Error(note)), "own", { attributes: { note } }))
]
const entry = { actionName: "a", principalType: "user", principalId: "u1", targetType: "t", targetId: "1" } as const
const [traceId, spanId] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"]

/** Serves on loopback. Every request has the same `traceparent`, and "SECRET" wherever a caller can put text. */
const serve = async (tracing: Layer.Layer<never> = Layer.empty) => {
  const { run, database } = await start({ tools })
  const { secret } = await run(
    Effect.flatMap(TokenService, (tokens) => tokens.create(user(), { principal: { type: "agent", id: "a1" } }))
  )
  const url = await new Promise<string>((resolve) => {
    const stop = new AbortController()
    const serving = Effect.flatMap(CountersignHttp, (http) => http.listen({ port: 0 })).pipe(
      Effect.tap(resolve),
      Effect.zipRight(Effect.never),
      Effect.scoped,
      Effect.provide(CountersignHttp.layer({ ...database, config: { tools } })),
      Effect.provide(tracing),
      (effect) => Effect.runPromiseExit(effect, { signal: stop.signal })
    )
    onTestFinished(async () => void (stop.abort(), await serving))
  })
  const post = async (path: string, body: object) => {
    const headers = {
      authorization: `Bearer ${secret}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
      "user-agent": "SECRET",
      traceparent: `00-${traceId}-${spanId}-01`
    }
    return (await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) })).text()
  }
  const call = (name: string, query = "") =>
    post(`/v1/tools/${name}/calls${query}`, { input: { id: "1", note: "SECRET" } })
  const traceIds = async () =>
    (await run(Effect.flatMap(LedgerStore, (ledger) => ledger.list({ targetType: "mail" })))).data.map(
      (it) => it.traceId
    )
  return { run, secret, post, call, traceIds }
}

it("continues a request's trace into its entries and its job, and exports nothing of what was sent", async () => {
  const sdk = hostSdk()
  const { run, secret, post, call, traceIds } = await serve()
  await call("send")
  await call("send", "?token=SECRET")
  await call("SECRET")
  await post("/v1/SECRET", {})
  expect(await call("fail")).toContain("SECRET")
  expect(await call("purge")).toContain("APPROVAL_REQUIRED")
  await post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "send", arguments: { id: "2" } } })
  await run(Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce))
  await run(Effect.flatMap(Database, (db) => db.query("update countersign_jobs._private_jobs set run_at = now()")))
  await run(Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce))

  const gate = `${spanId} > POST /v1/tools/:name/calls > ToolActionPolicyGate.call`
  expect(sdk.paths()).toContain(`${spanId} > POST /mcp > ToolActionPolicyGate.call`)
  expect(sdk.paths()).toContain(`${gate} > process approval_opened > process expire_approval > ApprovalService.expire`)
  expect(new Set(await traceIds())).toEqual(new Set([traceId]))
  const errors = sdk.spans().filter(({ status }) => status.code === SpanStatusCode.ERROR)
  expect(errors.map(({ attributes }) => attributes)).toMatchObject([{ tool: "fail", "error.type": "TOOL_FAILED" }])

  const spans = sdk
    .spans()
    .map(({ name, attributes, events, status, links }) => [name, attributes, events, status, links])
  expect(JSON.stringify([spans, await sdk.collect()])).not.toMatch(new RegExp(`SECRET|${secret}`))
})

it("leaves spans to a host's own Effect tracer, and gives it no query string either", async () => {
  const sdk = hostSdk()
  const spans: Array<Tracer.Span> = []
  const usual = Effect.runSync(Effect.tracer)
  const own = Tracer.make({ context: (f) => f(), span: (...args) => spans[spans.push(usual.span(...args)) - 1]! })
  const { call, traceIds } = await serve(Layer.setTracer(own))
  await call("send")
  await call("send", "?token=SECRET")
  expect(spans).toContainEqual(expect.objectContaining({ name: "ToolActionPolicyGate.call", traceId }))
  expect(JSON.stringify(spans.map(({ attributes }) => [...attributes]))).not.toContain("SECRET")
  expect(sdk.paths().join()).not.toContain("ToolActionPolicyGate")
  expect(new Set(await traceIds())).toEqual(new Set([traceId]))
})

it("without an SDK, records a caller's trace id and makes up none", async () => {
  const { run, call, traceIds } = await serve()
  await call("send")
  expect(new Set(await traceIds())).toEqual(new Set([traceId]))
  expect((await run(Effect.flatMap(LedgerStore, (ledger) => ledger.append(entry)))).entry.traceId).toBeNull()
})

it("nests under a Promise host's spans, and has a handler's spans nest under the gate's", async () => {
  const sdk = hostSdk()
  const host = trace.getTracer("host")
  const handler = async ({ id }) => host.startSpan(`handler ${id}`).end()
  const note = Promises.defineTool({
    name: "note",
    description: "",
    input: Schema.standardSchemaV1(input),
    action: action("note"),
    handler
  })
  const ledger = await Promises.openLedger({ ...(await testDatabase()).options, config: { tools: [note] } })
  onTestFinished(ledger.close)
  const ids = ["a", "b", "c"]
  await Promise.all(
    ids.map((id) => host.startActiveSpan(id, (span) => ledger.call(agent(), note, { id }).finally(() => span.end())))
  )
  for (const id of ids) expect(sdk.paths()).toContain(`${id} > ToolActionPolicyGate.call > handler ${id}`)
})

it("measures calls and the database, under the names that the alert rules use", async () => {
  const sdk = hostSdk()
  const sink = Promises.jsonLinesFile("never-written.jsonl")
  const { run } = await start({ tools, exporters: [{ name: "archive", sink }] })
  const sql = (text: string) => run(Effect.flatMap(Database, (database) => database.query(text)))
  for (const name of ["archive", "a-client"]) {
    await run(Effect.flatMap(Checkpoints, (checkpoints) => checkpoints.consume({ name }, () => Effect.void)))
  }
  for (const name of ["send", "purge", "hang", "other"]) {
    await run(Effect.flatMap(ToolActionPolicyGate, (gate) => Effect.either(gate.call(agent(), name, { id: "1" }))))
  }
  expect((await run(Effect.flatMap(ApprovalService, (approvals) => approvals.list()))).data).toHaveLength(1)
  await sql("update countersign.approvals set requested_at = now() - interval '1000 s'")
  await sql("update countersign_jobs._private_jobs set run_at = now() - interval '500 s'")

  const readings = async () =>
    Object.fromEntries(
      (await sdk.collect()).flatMap(({ descriptor, dataPoints }) =>
        dataPoints.map(({ attributes, value }) => [
          [descriptor.name.replace("countersign.", ""), ...Object.values(attributes)].join(" "),
          value.count ?? value
        ])
      )
    )
  expect(await readings()).toEqual({
    "append.duration succeeded": expect.any(Number),
    "gate.duration send succeeded": 1,
    "gate.duration purge approval_required": 1,
    "gate.duration hang outcome_unknown": 1,
    "gate.duration (unknown) not_found": 1,
    "database.up": 1,
    ...Object.fromEntries(warningCodes.map((code) => [`database.warning ${code}`, 0])),
    "approvals.pending": 1,
    "approvals.pending.age": expect.closeTo(1000, -2),
    "outcomes.unknown": 1,
    "outbox.depth due": 1,
    "outbox.depth scheduled": 0,
    "outbox.depth failed": 0,
    "outbox.age": expect.closeTo(500, -2),
    "exporter.lag archive": expect.toSatisfy((lag) => lag > 0),
    "log.lag": expect.toSatisfy((lag) => lag > 0),
    "log.refusing": 0,
    "horizon.lag": 0
  })

  // Prometheus turns dots into underscores, spells out a unit that is not in braces, and splits a histogram.
  const arriving = (await sdk.collect()).flatMap(({ descriptor: { name, unit }, dataPointType }) =>
    (dataPointType === Metrics.DataPointType.HISTOGRAM ? ["_bucket", "_count", "_sum"] : [""]).map(
      (part) => `${name.replaceAll(".", "_")}${unit === "s" ? "_seconds" : ""}${part}`
    )
  )
  const used = readFileSync(`${repositoryRoot}infra/prometheus/alerts.yml`, "utf8").match(/countersign_\w+/g)!
  expect(used.filter((name) => !arriving.includes(name))).toEqual([])

  await sql("alter table countersign.approvals rename to gone")
  await vi.waitFor(async () => expect(await readings()).toMatchObject({ "database.up": 0 }))
})
