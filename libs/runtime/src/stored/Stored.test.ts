import { execFileSync } from "node:child_process"
import { cpSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describeOnServer, findPostgres, scratchFolder, serverDatabase, sqlOn } from "@countersign/testing"
import { migrate } from "countersign/promises"
import { verifyBundle } from "countersign/proof"
import { expect, it, onTestFinished } from "vitest"
import { correct, open, owner } from "./program.fixture.js"
import { openSecond } from "./second.fixture.js"

const all = async (iterable) => {
  const found = []
  for await (const each of iterable) found.push(each)
  return found
}

/** Nothing here depends on how long ago it was stored. */
const expectSecond = async (databaseUrl: string) => {
  const { ledger, ran, pay, give } = await openSecond(databaseUrl)
  onTestFinished(ledger.close)
  for (const [key, cents] of Object.entries({ allowed: 50, approved: 200, standing: 300 }))
    expect(await pay(key, cents)).toEqual({ paid: key })
  await expect(pay("unknown", 60)).rejects.toMatchObject({ code: "OUTCOME_UNKNOWN" })
  await expect(pay("allowed", 51)).rejects.toMatchObject({ code: "IDEMPOTENCY_CONFLICT" })
  expect(await give(800)).toMatchObject({ value: 800, replayed: true })
  expect(ran).toEqual([])
  expect((await ledger.approvals.listStanding()).data).toMatchObject([{ uses: 2, used: 1 }])
  const { data } = await ledger.approvals.list({ actionName: "payout.credit", order: "asc" })
  expect(data).toMatchObject([
    { status: "denied", offer: { approvalId: data[1].id } },
    { status: "approved", offeredFor: { approvalId: data[0].id } },
    { status: "cancelled", cancellation: { comment: "Not wanted" } }
  ])
}

describeOnServer("what a release stored", () => {
  it.each(readdirSync(import.meta.dirname).filter((name) => /^\d+$/.test(name)))(
    "opens whole: format %s",
    async (name) => {
      const [folder, databaseUrl] = [scratchFolder(), await serverDatabase({ migrated: false })]
      cpSync(join(import.meta.dirname, name), folder, { recursive: true })
      execFileSync(join(findPostgres(), "pg_restore"), [
        "--no-owner",
        "-e",
        "-d",
        databaseUrl,
        join(folder, "database.dump")
      ])
      await migrate({ databaseUrl })
      const read = (file: string) => readFileSync(join(folder, file), "utf8")
      const exported = () =>
        read("exported.jsonl")
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line))
      const [before, { publicKey: keys, bundle }] = [exported(), JSON.parse(read("evidence.json"))]
      const { ledger, ran, call, keyed } = await open(databaseUrl, folder)
      onTestFinished(ledger.close)

      expect((await all(ledger.tail())).slice(0, before.length)).toMatchObject(before)
      expect(await all(ledger.projections.check())).toEqual([])
      expect(verifyBundle(bundle, { keys }).checkpoint.size).toBe(before.length)

      for (const tool of ["place", "ship", "refund"])
        expect(await call(tool)).toMatchObject({ value: { did: tool }, replayed: true })
      expect(ran).toEqual([])
      const { entry, replayed } = await keyed()
      expect(replayed).toBe(true)
      expect(await ledger.payloads.read(owner, { entryId: entry.id, reasonCode: "test" })).toMatchObject([
        { contents: { kept: true } }
      ])
      expect(await correct(folder)).toEqual({ sequence: 2n, status: "applied" })

      if (Number(name) >= 2) await expectSecond(databaseUrl)

      await ledger.payloads.keyFingerprints({ userId: "operator" })
      await sqlOn(databaseUrl, "update countersign.fingerprint_key set plain_until = plain_until - interval '1 hour'")
      const withKey = await open(databaseUrl, folder)
      onTestFinished(withKey.ledger.close)
      for (const tool of ["place", "ship", "refund"]) expect((await withKey.call(tool)).replayed).toBe(true)

      await ledger.worker.runOnce()
      expect(exported()).toMatchObject((await all(ledger.tail())).map(({ id }) => ({ id })))
      expect(await ledger.proofs.verify({ keys, checkpoint: bundle.checkpoint })).toMatchObject({
        ok: true,
        unsealed: 0
      })
    }
  )
})
