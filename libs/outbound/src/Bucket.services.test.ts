import { testBucket } from "@countersign/testing"
import { Effect, Either } from "effect"
import { expect, it } from "vitest"
import { bucket } from "./Bucket.js"

const run = Effect.runPromise

it("puts, gets and removes objects, and takes a missing one for an answer", async () => {
  const { options, objects } = testBucket()
  const store = Either.getOrThrow(bucket(options))
  const bytes = Buffer.from([0, 255, 10])
  await run(store.put("a/b c:d+e", bytes))
  expect(await run(store.get("a/b c:d+e"))).toEqual(bytes)
  expect([...(await objects()).keys()]).toEqual(["a/b c:d+e"])
  await run(Effect.repeatN(store.remove("a/b c:d+e"), 1))
  expect(await run(store.get("a/b c:d+e"))).toBeUndefined()
})

it("does not take wrong credentials or a missing bucket for a missing object", async () => {
  const { options } = testBucket()
  for (const wrong of [
    { credentials: { ...options.credentials, secretAccessKey: "wrong" } },
    { url: new URL("/absent", options.url).href }
  ]) {
    const store = Either.getOrThrow(bucket({ ...options, ...wrong }))
    expect(await run(Effect.flip(store.get("a")))).toMatchObject({ code: "UNAVAILABLE" })
    expect(await run(Effect.flip(store.remove("a")))).toMatchObject({ code: "UNAVAILABLE" })
  }
})
