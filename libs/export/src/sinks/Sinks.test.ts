import { join } from "node:path"
import { agent, call, entries, receiver, scratchFolder, start, webhookSecret } from "@countersign/testing"
import { defineTool } from "countersign"
import { Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { collector, open } from "../export.fixture.js"
import { searchExporter } from "../search/SearchExporter.js"
import { csvFile, jsonLinesFile } from "./File.js"
import { transactionalSink } from "./Function.js"
import { otlpSink } from "./Otlp.js"
import { s3Sink } from "./S3.js"
import { webhookSink } from "./Webhook.js"

it("gets every sink past results and errors that Postgres cannot store, or that are too large to keep", async () => {
  const texts = { unstorable: "\u0000\ud800", large: "x".repeat(9 << 20) }
  const tool = defineTool({
    name: "odd",
    description: "",
    input: Schema.Struct({ id: Schema.String, fails: Schema.Boolean }),
    action: { name: "odd", targetType: "booking", commandTargetField: "id" },
    handler: ({ id, fails }) => (fails ? Effect.fail(new Error(texts[id])) : Effect.succeed(texts[id]))
  })
  const { run, database } = await start({ tools: [tool] })
  for (const id of Object.keys(texts)) {
    for (const fails of [false, true]) await run(Effect.exit(call(agent(), tool, { id, fails })))
    const statuses = (await run(entries({ targetId: id }))).map(({ status }) => status)
    expect(statuses).toEqual(["requested", "succeeded", "requested", "failed"])
  }

  const { once, status } = await open(database)
  const [{ url }, folder] = [await receiver(), scratchFolder()]
  const sinks = {
    webhook: webhookSink({ url, secret: webhookSecret, format: "ocsf" }),
    otlp: otlpSink({ url }),
    s3: s3Sink({ url: `${url}/bucket`, credentials: { accessKeyId: "id", secretAccessKey: "secret" } }),
    jsonl: jsonLinesFile(join(folder, "trail.jsonl")),
    csv: csvFile(join(folder, "trail.csv")),
    function: collector().sink,
    transactional: transactionalSink({ write: () => Effect.void, clear: () => Effect.void }),
    words: searchExporter.sink
  }
  for (const [name, sink] of Object.entries(sinks)) {
    expect([name, await once(sink, name), (await status(name)).behind]).toEqual([name, 8, 0])
  }
})
