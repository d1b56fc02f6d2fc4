import { testBucket } from "@countersign/testing"
import { AwsClient } from "aws4fetch"
import { Effect, Either } from "effect"
import { expect, it, vi } from "vitest"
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

it("has its checksum checked, and writes to a bucket with Object Lock under a function's credentials", async () => {
  const { options } = testBucket()
  const url = new URL("/locked", options.url).href
  const client = new AwsClient({ ...options.credentials, service: "s3", region: "us-east-1" })
  await client.fetch(url, { method: "PUT", headers: { "x-amz-bucket-object-lock-enabled": "true" } })
  const rule = "<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule>"
  const body = `<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>${rule}</ObjectLockConfiguration>`
  expect((await client.fetch(`${url}?object-lock`, { method: "PUT", body })).status).toBe(200)

  const store = Either.getOrThrow(bucket({ url, credentials: async () => options.credentials }))
  for (const text of ["first", "second"]) await run(store.put("a", text))
  expect(String(await run(store.get("a")))).toBe("second")

  const { fetch } = globalThis
  vi.spyOn(globalThis, "fetch").mockImplementationOnce((to, init) => fetch(to, { ...init, body: "other" }))
  expect((await run(Effect.flip(store.put("a", "third")))).message).toContain("S3's code is BadDigest.")
})
