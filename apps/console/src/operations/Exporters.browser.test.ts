// A real worker exports to a collector and a bucket on loopback, which fail as OTLP's specification and S3's docs say.
import type { ServerResponse } from "node:http"
import { receiver } from "@countersign/testing"
import { otlpSink, s3Sink } from "countersign"
import { Fiber } from "effect"
import { expect, it } from "vitest"
import { audit, auditSmall, button, sees, useBrowser } from "../browser.fixture.js"
import { serve } from "../server.fixture.js"
import { operate } from "./operations.fixture.js"

const open = useBrowser()

type Answer = (response: ServerResponse) => unknown

const taken: Answer = (response) => response.end("{}")
const busy: Answer = (response) => response.writeHead(503, { "retry-after": "3000" }).end()
const final: Answer = (response) => response.writeHead(400).end('{"message":"Quoted: top-secret"}')
const partly: Answer = (response) =>
  response.end('{"partialSuccess":{"rejectedLogRecords":"1","errorMessage":"Quoted: top-secret"}}')
const s3Error =
  (status: number, code: string): Answer =>
  (response) =>
    response.writeHead(status).end(`<Error><Code>${code}</Code><Message>top-secret</Message></Error>`)

/** `kept` has the bodies that it took whole. */
const endpoint = async (answer: Answer) => {
  const state = { answer, kept: "" }
  const { url } = await receiver((response, { body }) => {
    if (state.answer === taken) state.kept += body
    state.answer(response)
  })
  return Object.assign(state, { url })
}

it("shows why a collector or a bucket takes nothing, tells that from a missing worker, and loses no entry", async () => {
  const [collector, bucket] = [await endpoint(busy), await endpoint(s3Error(403, "AccessDenied"))]
  const credentials = { accessKeyId: "test", secretAccessKey: "test" }
  const { run, staff, startWorker } = await serve({
    search: false,
    exporters: [
      { name: "collector", sink: otlpSink({ url: `${collector.url}/v1/logs` }) },
      { name: "archive", sink: s3Sink({ url: `${bucket.url}/audit`, credentials }) }
    ]
  })
  const maria = await staff("maria")
  const worker = await startWorker()
  await expect
    .poll(async () => (await maria("GET /exporters")).data.map(({ state }) => state), { timeout: 10_000 })
    .toEqual(["failing", "failing"])
  const page = await open(await maria.link())
  const { dialog, row, refresh, focused, act } = operate(page)
  const [logs, objects] = [row(/^collector/), row(/^archive/)]
  const retry = (name: RegExp) => act(name, "Retry now", "Retry the exporter", "is due now")
  const resume = () =>
    act(/^collector/, "Resume", "Resume the exporter", "collector is resumed", () => sees(dialog, "twice"))
  await page.getByRole("link", { name: "Operations" }).click()
  await sees(logs, /Failing.*behind.*next attempt.*status 503/s)
  await sees(objects, /Failing.*S3's code is AccessDenied\. Allow s3:PutObject/s)
  await audit(page, "exporters-failing")

  await run(Fiber.interrupt(worker))
  await refresh()
  await sees(page, "No worker is running")
  for (const each of [logs, objects]) await sees(each, /Waiting for a worker.*When a worker last tried/s)
  await audit(page, "exporters-no-worker")
  bucket.answer = s3Error(404, "NoSuchBucket")
  await startWorker()

  // The collector had asked for 50 minutes.
  collector.answer = final
  await retry(/^collector/)
  await sees(logs, /Paused after a failure.*until it is resumed.*status 400, which OTLP makes final/s)
  await retry(/^archive/)
  await sees(objects, "There is no such bucket.")
  collector.answer = partly
  await resume()
  await refresh()
  await sees(logs, /Paused after a failure.*rejected 1 of the records, and kept the rest/s)
  expect(await page.getByRole("main").innerText()).not.toContain("top-secret")

  // Its dialog stays a Pause, though the row now offers Resume.
  await button(objects, "Pause").click()
  await page.getByLabel("Comment").fill("Until the bucket is made.")
  await maria("POST /exporters/archive/pause", {})
  await refresh()
  await sees(dialog.getByRole("alert"), "It has been paused since you opened this.")
  expect(await button(dialog, "Pause the exporter").isDisabled()).toBe(true)
  expect(await page.getByLabel("Comment").inputValue()).toBe("Until the bucket is made.")
  await audit(page, "pause-overtaken")
  await auditSmall(page, "pause-overtaken")
  await button(dialog, "Close").click()
  await expect.poll(focused).toBe("Resume")

  collector.answer = bucket.answer = taken
  await maria("POST /exporters/archive/resume", {})
  await resume()
  const { data } = await maria("GET /entries?limit=200")
  const missing = () => data.filter(({ id }) => !collector.kept.includes(id) || !bucket.kept.includes(id))
  await expect.poll(missing, { timeout: 10_000 }).toEqual([])
  await refresh()
  for (const each of [logs, objects]) await sees(each, /Running.*Up to date/s)
  await act(/^archive/, "Pause", "Pause the exporter", "The exporter archive is paused.")
})
