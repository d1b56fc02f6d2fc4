import { receiver, webhookSecret as secret } from "@countersign/testing"
import { Effect, Either, Logger } from "effect"
import { Webhook } from "standardwebhooks"
import { expect, it } from "vitest"
import { webhook } from "./Webhook.js"

const post = (options) => Either.getOrThrow(webhook({ secret, ...options }))("msg_1", '{"text":"naïve"}')

it("is verified by the standard's own library, under either of two secrets", async () => {
  const { url, received } = await receiver()
  const next = `whsec_${Buffer.alloc(24, 1).toString("base64")}`
  await Effect.runPromise(post({ url, secret: `${next} ${secret}` }))
  const [{ body, headers }] = received
  for (const each of [secret, next]) expect(new Webhook(each).verify(body, headers)).toEqual({ text: "naïve" })
})

it.each([
  ["a redirect", (response) => response.writeHead(307, { location: "/elsewhere" }).end(), "status 307", undefined],
  ["a pause", (response) => response.writeHead(429, { "retry-after": "7" }).end(), "status 429", 7],
  [
    "a date",
    (response) => response.writeHead(503, { "retry-after": "Fri, 01 Jan 2100 00:00:00 GMT" }).end(),
    "503",
    3600
  ],
  ["half an answer", (response) => response.write("…"), "did not answer", undefined],
  ["a cut", (response) => response.destroy(), "Cannot reach", undefined]
])("fails on %s, and keeps the URL's path to itself", async (name, answer, words, seconds) => {
  const { url, received } = await receiver(answer)
  const timeout = name === "half an answer" ? "1 second" : undefined
  const { message, retryAfterSeconds } = await Effect.runPromise(Effect.flip(post({ url: `${url}/hidden`, timeout })))
  expect([message, retryAfterSeconds]).toEqual([expect.stringContaining(words), seconds])
  expect(message).not.toContain("hidden")
  expect(received.length).toBeLessThan(2)
})

it.each([{ url: "ftp://a.example" }, { url: "https://u:p@a.example" }, { secret: "" }, { secret: "not base64!" }])(
  "refuses %o",
  (wrong) => expect(Either.isLeft(webhook({ url: "https://a.example", secret, ...wrong }))).toBe(true)
)

it.each([
  [[16], 1],
  [[32, 23], 1],
  [[24], 0]
])("signs with secrets of %j bytes, and warns %i times", async (lengths, warnings) => {
  const { url, received } = await receiver()
  const secret = lengths.map((length) => `whsec_${Buffer.alloc(length, 7).toString("base64")}`).join(" ")
  const said: Array<string> = []
  const logger = Logger.make(({ message }) => said.push(String(message)))
  const twice = Effect.repeatN(post({ url, secret }), 1)
  await Effect.runPromise(Effect.provide(twice, Logger.replace(Logger.defaultLogger, logger)))
  expect(received).toHaveLength(2)
  expect(said).toEqual(Array(warnings).fill(expect.stringContaining("shorter than the 24 bytes")))
})
