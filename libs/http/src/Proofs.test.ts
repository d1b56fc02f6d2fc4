import { generateKey } from "@countersign/proof"
import { BackgroundWorker } from "countersign"
import { verifyBundle, verifyConsistency } from "countersign/proof"
import { Effect } from "effect"
import { afterEach, expect, it, vi } from "vitest"
import { entry, serve } from "./server.fixture.js"

afterEach(() => void vi.unstubAllEnvs())

it("serves evidence that verifies, to the entry's organization alone", async () => {
  const { signingKey, publicKey: keys } = generateKey("test")
  vi.stubEnv("COUNTERSIGN_SIGNING_KEY", signingKey)
  const { run, staff } = await serve({})
  const [owner, foreigner] = [await staff("owner"), await staff("owner", "acme")]
  const seal = () => run(Effect.flatMap(BackgroundWorker, ({ runOnce }) => runOnce))
  const attachments = [{ payloadKind: "note", contents: 1 }]
  const { id } = (await owner("POST /v1/entries", { ...entry, attachments })).body.entry
  const ask = `GET /v1/proofs/bundle?entryId=${id}`
  expect(await owner(ask)).toMatchObject({ status: 503, body: { reason: "Unsealed" } })

  await seal()
  const older = (await owner("GET /v1/proofs/checkpoint")).body.checkpoint
  expect(verifyBundle((await owner(ask)).body, { keys }).entries).toMatchObject([{ id }])
  expect((await foreigner(ask)).status).toBe(404)

  const { approvalId } = (await owner("POST /v1/tools/purge/calls", { input: { id: "m1" } })).body
  await seal()
  const held = await owner(`GET /v1/proofs/bundle?approvalId=${approvalId}`)
  expect(verifyBundle(held.body, { keys }).entries).toMatchObject([{ status: "awaiting_approval" }])
  const linked = verifyConsistency((await owner("POST /v1/proofs/consistency", { older })).body, { keys })
  expect(linked.newer.size).toBeGreaterThan(linked.older.size)
  const stranger = await owner("POST /v1/proofs/consistency", { older: `x${older}` })
  expect(stranger).toMatchObject({ status: 409, body: { code: "NOT_PROVED" } })
})
