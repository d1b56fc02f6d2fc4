import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { generateKey } from "@countersign/proof"
import { receiver, scratchFolder, webhookSecret } from "@countersign/testing"
import { verifyCheckpoint } from "countersign/proof"
import { Webhook } from "standardwebhooks"
import { expect, it } from "vitest"
import { key, keys, openLog } from "./log.fixture.js"

const falsify = "update countersign.entries set principal_id = 'another'"

it("seals without a key, and leaves the checkpoint unsigned until there is one", async () => {
  const { grow, worker, status, append } = await openLog()
  const bare = await grow(3, worker(""))
  expect(() => verifyCheckpoint(bare, { keys })).toThrow("is unsigned")
  await append(2)
  expect(await status()).toMatchObject({ sealed: 3, unsealed: 2, checkpoint: { size: 3, signatures: [] } })
  expect(verifyCheckpoint(await grow(0), { keys })).toMatchObject({ size: 5 })
})

it("never replaces a signed checkpoint with an unsigned one", async () => {
  const { grow, worker, status } = await openLog()
  const signed = await grow(3)
  expect(await grow(3, worker(""))).toBe(signed)
  expect(await status()).toMatchObject({ sealed: 6, problem: expect.stringContaining("COUNTERSIGN_SIGNING_KEY") })
  await grow(0)
  expect(await status()).toMatchObject({ checkpoint: { size: 6 }, problem: null })
})

it("gathers the signatures of workers with different keys in one note", async () => {
  const { grow, worker } = await openLog()
  const next = generateKey("second")
  await grow(3)
  const note = await grow(0, worker(next.signingKey))
  expect(verifyCheckpoint(note, { keys: [keys, next.publicKey] }).signedBy).toHaveLength(2)
})

it("will not sign a tree that contradicts the stored checkpoint", async () => {
  const { grow, worker, rewrite, tamper, append, fail, status } = await openLog()
  const checkpoint = await grow(200)
  await rewrite(falsify)
  await tamper(`update countersign.log set checkpoint = '${checkpoint}'`)
  await append(1)
  expect((await fail(worker().sign)).message).toContain("The stored checkpoint covers 200 entries that are not")
  expect(await status()).toMatchObject({ checkpoint: { size: 200 }, problem: expect.stringContaining("verify") })
})

it.each([falsify, "delete from countersign.entries where target_id = 'b0'"])(
  "remembers its last checkpoint when the stored one is gone: %s",
  async (statement) => {
    const { grow, worker, rewrite, fail, status } = await openLog()
    const running = worker()
    await grow(200, running)
    await rewrite(statement)
    expect((await fail(running.sign)).message).toContain("The last checkpoint that this worker made covers 200")
    expect((await status()).checkpoint).toBeNull()
  }
)

it("holds the tree to the published checkpoint after a restart, and leaves that file alone", async () => {
  const { run, grow, worker, rewrite, fail } = await openLog()
  const file = join(scratchFolder(), "a new folder", "checkpoint")
  const first = worker(key.signingKey, { file })
  const checkpoint = await grow(200, first)
  await run(first.publish)
  await rewrite(falsify)
  const restarted = worker(key.signingKey, { file })
  expect((await fail(restarted.sign)).message).toContain("published to the file covers 200")
  await run(restarted.publish)
  expect(readFileSync(file, "utf8")).toBe(checkpoint)

  writeFileSync(file, "nonsense")
  expect((await fail(restarted.sign)).message).toContain("must begin with three lines")
})

it("does not publish over a later checkpoint from another worker", async () => {
  const { run, grow, worker } = await openLog()
  const file = join(scratchFolder(), "checkpoint")
  const [slow, quick] = [worker(key.signingKey, { file }), worker(key.signingKey, { file })]
  await grow(1, slow)
  const later = await grow(1, quick)
  await run(quick.publish)
  await run(slow.publish)
  expect(readFileSync(file, "utf8")).toBe(later)
})

it("posts each checkpoint to a webhook until it is taken, and then no more", async () => {
  const { run, fail, grow, worker } = await openLog()
  const statuses = [503, 200]
  const { url, received } = await receiver((response) => response.writeHead(statuses.shift()).end())
  const running = worker(key.signingKey, { webhook: { url, secret: webhookSecret } })
  const checkpoint = await grow(3, running)
  await fail(running.publish)
  await run(running.publish)
  await run(running.publish)
  const opened = received.map(({ body, headers }) => new Webhook(webhookSecret).verify(body, headers))
  expect(opened).toEqual([{ checkpoint }, { checkpoint }])
})

it("takes no 403 from a bucket for an absence, and names the right that is missing", async () => {
  const { run, fail, grow, worker, status } = await openLog()
  let [code, name] = [403, "AccessDenied"]
  const { url, received } = await receiver((response) => response.writeHead(code).end(`<Code>${name}</Code>`))
  await grow(2)
  const running = worker(key.signingKey, { bucket: { url, credentials: { accessKeyId: "a", secretAccessKey: "b" } } })
  await fail(running.sign)
  await run(running.publish)
  expect((await status()).problem).toContain("s3:ListBucket")
  expect(received.map(({ path }) => path)).toEqual(["/checkpoint"])
  ;[code, name] = [404, "NoSuchKey"]
  await run(running.sign)
  expect((await status()).problem).toBeNull()
})
