import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { cli, receiver, repositoryRoot, testDatabase } from "@countersign/testing"
import { Either } from "effect"
import { expect, it, vi } from "vitest"
import { destinationOf } from "./Destinations.js"

const base = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://collector:4318/" }

it.each([
  [{}, undefined],
  [{ OTEL_TRACES_EXPORTER: "otlp", OTEL_EXPORTER_OTLP_ENDPOINT: " " }, undefined],
  [{ OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: "http://metrics" }, undefined],
  [{ ...base, OTEL_SDK_DISABLED: "TRUE" }, undefined],
  [{ ...base, OTEL_TRACES_EXPORTER: "none" }, undefined],
  [base, { url: "http://collector:4318/v1/traces", protocol: "http/protobuf" }],
  [
    { ...base, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "https://t/in", OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/json" },
    { url: "https://t/in", protocol: "http/json" }
  ],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: "collector:4318" }, "OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL."],
  [{ ...base, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }, "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json."],
  [{ ...base, OTEL_TRACES_EXPORTER: "zipkin" }, "OTEL_TRACES_EXPORTER must be otlp or none."]
])("finds where traces go under %j", (env, expected) => {
  expect(Either.merge(destinationOf("traces", env))).toEqual(expected)
})

const config = `
import { defineTool } from "${repositoryRoot}dist/index.js"
import { Effect, Schema } from "${repositoryRoot}node_modules/effect/dist/esm/index.js"
const input = Schema.Struct({ id: Schema.String, text: Schema.String })
const action = { name: "note", targetType: "note", commandTargetField: "id" }
const handler = () => Effect.as(Effect.log("Noted."), "done")
export default { tools: [defineTool({ name: "note", description: "", input, action, handler })] }
`

it("exports on shutdown, says what the endpoint refused, and logs JSON lines", async () => {
  const { url, received } = await receiver((response, { path }) =>
    response.writeHead(path === "/v1/metrics" ? 403 : 200).end("{}")
  )
  const { env } = await testDatabase()
  const { cwd, start, json } = cli({
    ...env,
    OTEL_EXPORTER_OTLP_ENDPOINT: url,
    OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/json",
    OTEL_EXPORTER_OTLP_HEADERS: "x-key=SECRET",
    OTEL_RESOURCE_ATTRIBUTES: "team=ledger",
    OTEL_BSP_SCHEDULE_DELAY: "600000"
  })
  const { secret } = await json<{ secret: string }>(["tokens", "create", "--for", "agent:a1"])
  writeFileSync(join(cwd, "effect.config.ts"), config)
  const server = start(["--json", "serve", "--port", "0"])
  const address = JSON.parse(await vi.waitUntil(() => server.output.stdout, 60_000)).url
  const traceId = "1".repeat(32)
  const call = (query: string) =>
    fetch(`${address}/v1/tools/note/calls${query}`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${secret}`,
        "content-type": "application/json",
        traceparent: `00-${traceId}-${"2".repeat(16)}-01`
      },
      body: JSON.stringify({ input: { id: "1", text: "SECRET" } })
    })
  expect([(await call("")).status, (await call("?key=SECRET")).status]).toEqual([200, 400])
  expect(received).toEqual([])
  server.child.kill("SIGTERM")
  const { status, stderr } = await server.finished
  expect(status).toBe(0)

  const sent = (path: string) => received.find((request) => request.path === path)!
  expect(sent("/v1/metrics").headers).toMatchObject({ "content-type": "application/x-protobuf", "x-key": "SECRET" })
  expect(sent("/v1/metrics").body).toContain("countersign.append.duration")
  const [{ resource, scopeSpans }] = JSON.parse(sent("/v1/traces").body).resourceSpans
  expect(Object.fromEntries(resource.attributes.map(({ key, value }) => [key, value.stringValue]))).toMatchObject({
    "service.name": "countersign-serve",
    team: "ledger"
  })
  expect(scopeSpans[0].spans).toContainEqual(
    expect.objectContaining({ name: "POST /v1/tools/:name/calls", traceId, kind: 2 })
  )
  const logs = stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))
  expect(logs).toContainEqual(expect.objectContaining({ level: "info", message: "Noted.", trace_id: traceId }))
  expect(logs).toContainEqual(
    expect.objectContaining({
      level: "warn",
      app: "serve",
      message: expect.stringContaining("not taking metrics (403)")
    })
  )
  expect(stderr + received.map(({ body }) => body).join()).not.toMatch(new RegExp(`SECRET|${secret}`))
})
