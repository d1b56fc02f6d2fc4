import { serverDatabase, testBucket, throughPgBouncer } from "@countersign/testing"
import { expect, it, vi } from "vitest"
import { collector, hostile, open, patiently, targetsOf } from "./export.fixture.js"
import { s3Sink } from "./sinks/S3.js"

it("replaces the object of a batch whose checkpoint was lost", async () => {
  const { options, objects } = testBucket()
  const { sql, append, once } = await open()
  const entries = [...(await append(hostile))]
  await once(s3Sink(options))
  await sql("delete from countersign.checkpoints")
  for (const target of ["2", "3"]) {
    entries.push(...(await append(target)))
    await once(s3Sink(options))
  }
  const found = await objects()
  const lines = [...found.keys()].sort().flatMap((key) => String(found.get(key)).trimEnd().split("\n"))
  expect([found.size, lines.map((line) => JSON.parse(line))]).toEqual([2, entries])
})

it("gives an exporter to one worker at a time through a transaction pooler", async () => {
  const databaseUrl = await throughPgBouncer(await serverDatabase())
  const [one, two] = [await open({ databaseUrl }), await open({ databaseUrl })]
  const [first, second] = [collector(), collector()]
  const stop = await one.supervise(first.sink)
  await vi.waitFor(async () => expect(await one.status()).toMatchObject({ state: "running" }), patiently)
  await two.supervise(second.sink)
  const early = await one.append(...Array.from({ length: 2500 }, (_, at) => String(at)))
  await vi.waitFor(async () => expect(await one.status()).toMatchObject({ behind: 0 }), patiently)
  await stop()
  await one.append("late")
  await vi.waitUntil(() => second.seen.length > 0, patiently)
  expect([first.seen, second.seen]).toEqual([targetsOf(early), ["late"]])
})
