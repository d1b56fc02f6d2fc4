import { testBucket } from "@countersign/testing"
import { expect, it } from "vitest"
import { key, openLog } from "./log.fixture.js"

it("keeps every published checkpoint in a bucket, and holds a restarted worker to the latest", async () => {
  const { run, fail, grow, worker, rewrite } = await openLog()
  const { options: bucket, objects } = testBucket()
  const running = worker(key.signingKey, { bucket })
  const first = await grow(2, running)
  await run(running.publish)
  const second = await grow(3, running)
  await run(running.publish)
  expect([...(await objects())].map(([name, bytes]) => [name, String(bytes)])).toEqual([
    ["checkpoint", second],
    ["checkpoints/0000000000000002", first],
    ["checkpoints/0000000000000005", second]
  ])

  await rewrite("update countersign.entries set principal_id = 'another'")
  expect((await fail(worker(key.signingKey, { bucket }).sign)).message).toContain("published to the bucket covers 5")
})
