import { createHash } from "node:crypto"
import { setImmediate } from "node:timers/promises"
import { receiver } from "@countersign/testing"
import { Clock, Effect, Either, Fiber, Redacted } from "effect"
import { expect, it, vi } from "vitest"
import { bucket, type BucketOptions } from "./Bucket.js"

const keys = { accessKeyId: "id", secretAccessKey: "hush" }
const open = (options: BucketOptions) => Either.getOrThrow(bucket({ credentials: keys, ...options }))
const messageOf = async (effect) => (await Effect.runPromise(Effect.flip<unknown, Error, never>(effect))).message
const refuse = (response, status: number, code: string) =>
  response.writeHead(status).end(`<?xml version="1.0"?><Error><Code>${code}</Code><Token-0>hush</Token-0></Error>`)

it("sends each put's checksum, under the signature", async () => {
  const { url, received } = await receiver()
  await Effect.runPromise(open({ url }).put("a", "naïve"))
  const [{ headers }] = received
  expect(headers["content-md5"]).toBe(createHash("md5").update(Buffer.from("naïve")).digest("base64"))
  expect(headers.authorization).toContain("SignedHeaders=content-md5;")
})

it.each([
  ["get", 403, "AccessDenied", "s3:GetObject, and s3:ListBucket"],
  ["put", 403, "AccessDenied", "s3:PutObject"],
  ["remove", 403, "AccessDenied", "s3:DeleteObject"],
  ["get", 404, "NoSuchBucket", "no such bucket"],
  ["put", 404, "NoSuchKey", "404"],
  ["put", 301, "PermanentRedirect", "region"],
  ["put", 400, "KMS.DisabledException", "400"]
])("fails a %s on %i, with the code %s and nothing else of the body", async (call, status, code, words) => {
  const { url } = await receiver((response) => refuse(response, status, code))
  const message = await messageOf(open({ url })[call]("a", "b"))
  expect(message).toContain(`S3's code is ${code}.`)
  expect(message).toContain(words)
  expect(message).not.toContain("hush")
})

it("does not take some other server's 404 for a missing object", async () => {
  const { url } = await receiver((response) => response.writeHead(404).end("<h1>Not found</h1>"))
  expect(await messageOf(open({ url }).get("a"))).toMatch(/answered with status 404\.$/)
})

const minute = 60_000

/** A bucket whose function gives the tokens t1, t2 and so on, each for an hour of a clock that the test sets. */
const withRole = async (answer?: Parameters<typeof receiver>[0]) => {
  const { url, received } = await receiver(answer)
  const time = { now: 0 }
  const clock = Object.assign(Clock.make(), {
    unsafeCurrentTimeMillis: () => time.now,
    currentTimeMillis: Effect.sync(() => time.now)
  })
  let given = 0
  const credentials = vi.fn(async () => {
    await setImmediate()
    return { ...keys, sessionToken: `t${++given}`, expiration: new Date(time.now + 60 * minute) as Date | undefined }
  })
  const put = Effect.withClock(open({ url, credentials }).put("a", "b"), clock)
  const tokenAt = async (minutes: number) => {
    time.now = minutes * minute
    await Effect.runPromise(put)
    return received.at(-1)?.headers["x-amz-security-token"]
  }
  return { credentials, put, tokenAt }
}

it("asks a credentials function once for many callers, even if the first gives up", async () => {
  const { credentials, put, tokenAt } = await withRole()
  expect(credentials).not.toHaveBeenCalled()
  await Effect.runPromise(Fiber.interrupt(Effect.runFork(put)))
  expect(await Promise.all(Array.from({ length: 5 }, () => tokenAt(0)))).toEqual(Array(5).fill("t1"))
  expect(await tokenAt(54)).toBe("t1")
  expect(credentials.mock.calls).toEqual([[]])
})

it("renews before the end with no caller waiting, and never uses what has expired", async () => {
  const { credentials, put, tokenAt } = await withRole()
  await tokenAt(0)
  expect([await tokenAt(56), await tokenAt(56)]).toEqual(["t1", "t2"])

  credentials.mockRejectedValue(new RangeError("hush"))
  expect([await tokenAt(112), await tokenAt(112)]).toEqual(["t2", "t2"])
  expect(credentials).toHaveBeenCalledTimes(3)
  await expect(tokenAt(116)).rejects.toThrow()
  expect(await messageOf(put)).toBe("The bucket's credentials function failed with RangeError.")

  credentials.mockResolvedValue({ ...keys, sessionToken: "endless", expiration: undefined })
  expect(await tokenAt(117)).toBe("endless")
  credentials.mockResolvedValue({ ...keys, sessionToken: "rotated", expiration: undefined })
  expect([await tokenAt(121), await tokenAt(123), await tokenAt(123)]).toEqual(["endless", "endless", "rotated"])
})

it("asks again when the store says that the token has expired", async () => {
  const { put, tokenAt } = await withRole((response, { headers }) =>
    headers["x-amz-security-token"] === "t1" ? refuse(response, 400, "ExpiredToken") : response.end()
  )
  expect(await messageOf(put)).toContain("ExpiredToken")
  expect(await tokenAt(0)).toBe("t2")
})

it.each([
  ["did not answer within 50ms", () => new Promise(() => {})],
  ["must give accessKeyId", () => ({ AccessKeyId: "id", SecretAccessKey: "hush" })],
  ["must give accessKeyId", () => ({ ...keys, sessionToken: "hu\nsh" })],
  ["expired at 1970", () => ({ ...keys, expiration: new Date(0) })]
])("says that the function %s, and asks again", async (words, first) => {
  const { url, received } = await receiver()
  const credentials = vi.fn(() => ({ ...keys, secretAccessKey: Redacted.make("hush") }))
  const { get } = open({ url, credentials: credentials.mockImplementationOnce(first as never), timeout: 50 })
  expect(await messageOf(get("a"))).toContain(words)
  expect(received).toEqual([])
  await Effect.runPromise(Effect.ignore(get("a")))
  expect(credentials).toHaveBeenCalledTimes(2)
})
