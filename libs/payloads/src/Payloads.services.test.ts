import { testBucket } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { erasing } from "./erasing.fixture.js"
import { keeping } from "./keeping.fixture.js"
import { Payloads } from "./Payloads.js"
import { racing } from "./racing.fixture.js"
import { move } from "./Transfers.js"
import { payloadId, world } from "./world.fixture.js"

for (const suite of [keeping, erasing, racing]) suite(testBucket)

it("destroys keys without the bucket, and is complete only once the worker has removed the objects", async () => {
  const { attach, read, work, open, expectObjects } = await world(testBucket)
  const entry = await attach("1", { contents: "moved" })
  await work()
  const cutOff = await open({ payloadBucket: undefined })
  expect((await cutOff.fail(cutOff.reading(entry))).message).toContain("COUNTERSIGN_PAYLOAD_BUCKET")
  expect(await cutOff.erase("1")).toMatchObject({ erased: 1, pending: 1, complete: false })
  expect(await read(entry)).toBe("erased")
  await work()
  expect(await cutOff.erase("1")).toMatchObject({ erased: 0, pending: 0, complete: true })
  await expectObjects(0)
})

it.each(["shred", "tombstone", { fields: ["a"] }])("withdraws an upload that lost to %j", async (how) => {
  const { run, attach, redact, expectObjects } = await world(testBucket)
  const entry = await attach("1", { contents: { a: 1 } })
  const payloads = await run(Payloads)
  const bucket = Effect.tap(payloads.bucket, () => Effect.promise(() => redact(entry, how)))
  await run(Effect.provideService(move(payloadId(entry)), Payloads, { ...payloads, bucket }))
  await expectObjects(typeof how === "string" ? 0 : 1)
})
