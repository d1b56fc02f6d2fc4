import { receiver, user, webhookSecret } from "@countersign/testing"
import { Webhook } from "standardwebhooks"
import { afterEach, expect, it, vi } from "vitest"
import { hostile, open } from "../export.fixture.js"
import { otlpSink } from "./Otlp.js"
import { webhookSink } from "./Webhook.js"

afterEach(() => void vi.unstubAllEnvs())

it("posts signed, bounded bodies, and goes on from the one that failed", async () => {
  vi.stubEnv("COUNTERSIGN_WEBHOOK_SECRET", "")
  const { run, service, append, once, failing } = await open()
  const entries = await append(...Array.from({ length: 9 }, () => hostile))
  const { url, received } = await receiver((response) =>
    received.length === 2 ? response.writeHead(429, { "retry-after": "60" }).end() : response.end()
  )
  const sink = webhookSink({ url, maxBodyBytes: 4096 })
  expect(await failing(sink)).toContain("COUNTERSIGN_WEBHOOK_SECRET")
  vi.stubEnv("COUNTERSIGN_WEBHOOK_SECRET", webhookSecret)
  expect(await failing(sink)).toContain("429")
  expect(await failing(sink)).toContain("asked it to wait")
  await run(service.resume(user(), { name: "a" }))
  await once(sink)

  const ids = received.map(({ headers }) => headers["webhook-id"])
  expect([ids[2], new Set(ids).size]).toEqual([ids[1], ids.length - 1])
  expect(Math.max(...received.map(({ body }) => Buffer.byteLength(body)))).toBeLessThanOrEqual(4096)
  const verified = received.toSpliced(1, 1).map(({ body, headers }) => new Webhook(webhookSecret).verify(body, headers))
  expect(verified.flatMap((message) => message.entries)).toEqual(entries)
})

it("retries OTLP only where the protocol allows, and otherwise pauses rather than lose a record", async () => {
  const { run, service, append, once, failing, status } = await open()
  const [entry] = await append({ ...hostile, traceId: "ab".repeat(16) })
  let answer = [200, {}] as readonly [number, object]
  const { url, received } = await receiver((response) => response.writeHead(answer[0]).end(JSON.stringify(answer[1])))
  const sink = otlpSink({ url })
  for (const [code, body, state] of [
    [503, {}, "failing"],
    [400, {}, "paused"],
    [200, { partialSuccess: { rejectedLogRecords: "1" } }, "paused"]
  ] as const) {
    answer = [code, body]
    await failing(sink)
    expect(await status()).toMatchObject({ state, behind: 1 })
    await run(service.resume(user(), { name: "a" }))
  }
  answer = [200, { partialSuccess: { rejectedLogRecords: "0", errorMessage: "Only a warning." } }]
  expect(await once(sink)).toBe(1)
  const [record] = JSON.parse(received.at(-1)!.body).resourceLogs[0].scopeLogs[0].logRecords
  expect(JSON.parse(record.body.stringValue)).toEqual(entry)
  const [whole, micros] = entry!.occurredAt.slice(0, -1).split(".")
  expect(record).toMatchObject({
    traceId: entry!.traceId,
    timeUnixNano: `${Date.parse(`${whole}Z`) / 1000}${micros}000`
  })
})
