import { serverDatabase, testBucket, throughPgBouncer } from "@countersign/testing"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"

it.each([
  ["transaction", "ok", "carries transactions"],
  ["statement", "failed", "Put it in transaction mode"]
] as const)("finds PgBouncer in %s mode, and probes a real bucket", async (mode, status, words) => {
  const { options, env, objects } = testBucket()
  const DATABASE_URL = await throughPgBouncer(await serverDatabase(), mode)
  const secret = status === "ok" ? {} : { AWS_SECRET_ACCESS_KEY: "wrong" }
  const { run } = cli({ DATABASE_URL, COUNTERSIGN_PAYLOAD_BUCKET: options.url, ...env, ...secret })
  const { checks } = JSON.parse((await run(["doctor", "--json"])).stdout)
  expect(checks).toContainEqual({ name: "pooler", status, message: expect.stringContaining(words) })
  expect(checks).toContainEqual(expect.objectContaining({ name: "payload bucket", status }))
  expect((await objects()).size).toBe(0)
})
