import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { ApprovalService, withdrawAction } from "@countersign/approvals"
import { BackgroundWorker } from "@countersign/jobs"
import { generateKey } from "@countersign/proof"
import { agent, approve, call, cluster, createRefunds, hold } from "@countersign/testing"
import { refunded, refundTool, start, testBucket, user } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"

const refund = (invoice: string, amount: number) => call(agent(), "refund", { invoice, amount })
const ask = (invoice: string) => hold(agent(), "refund", { invoice, amount: 1 })
const workOnce = Effect.flatMap(BackgroundWorker, ({ runOnce }) => runOnce)

/** A ledger that is about to fail over. What is done between `stopReplication` and `recover` is lost. */
const doomed = async (publishCheckpoints = {}) => {
  const { url, stopReplication, failOver } = await cluster()
  const { cwd, run: countersign, json } = cli({ DATABASE_URL: url })
  writeFileSync(join(cwd, "effect.config.ts"), `export default ${JSON.stringify({ publishCheckpoints })}`)
  const tools = [refundTool({ approval: "required", policy: { standing: { for: "8 hours", uses: 50 } } })]
  const harness = await start(
    { tools, publishCheckpoints },
    { databaseUrl: url, signingKey: generateKey("old").signingKey }
  )
  await harness.run(createRefunds)
  const lose = async () => {
    writeFileSync(join(cwd, "e.jsonl"), (await countersign(["export"])).stdout)
    failOver()
    // By its end, the application has seen its connections close.
    await json(["status"])
  }
  return { ...harness, stopReplication, lose, recover: () => json(["recover", "--export", "e.jsonl"]) }
}

it("ends again the standing approvals whose revocation, or whose request's use, was lost", async () => {
  const { run, fail, stopReplication, lose, recover } = await doomed()
  const approvals = await run(ApprovalService)
  const grant = async (invoice: string) => {
    const approvalId = await run(ask(invoice))
    return run(approvals.approve(user(), { approvalId, confirmed: true, standing: { for: "1 hour" } }))
  }
  const [{ standingId }] = [await grant("revoked"), await grant("used"), await grant("kept")]
  await stopReplication()
  await run(approvals.revokeStanding(user(), { standingId }))
  await run(refund("used", 1))
  await lose()
  await run(refund("revoked", 2))

  const { handled } = await recover()
  expect(handled.map(({ kind, state }) => `${kind} ${state}`).slice(0, 2)).toEqual([
    "standing applied",
    "approval cancelled"
  ])
  for (const invoice of ["revoked", "used"])
    expect(await fail(refund(invoice, 3))).toMatchObject({ code: "APPROVAL_REQUIRED" })
  await run(refund("kept", 4))
  expect(await run(refunded)).toEqual([2, 4])
})

it("withdraws an action again, so that its approved request does not run", async () => {
  const { run, fail, stopReplication, lose, recover } = await doomed()
  await run(Effect.tap(ask("i1"), approve))
  await stopReplication()
  await run(withdrawAction(user(), { deployment: "default", name: "invoice.refund", version: "v1" }))
  await lose()

  expect((await recover()).handled).toContainEqual(expect.objectContaining({ kind: "action", state: "applied" }))
  const { approvalId } = await fail(refund("i1", 1))
  expect(await fail(approve(approvalId))).toMatchObject({ reason: "NoLongerSelected" })
})

it("keeps a bucket's checkpoint that covers lost entries, and retires its key", async () => {
  const { options: bucket, objects } = testBucket()
  const { run, fail, stopReplication, lose, recover } = await doomed({ bucket })
  await stopReplication()
  await run(Effect.zipRight(ask("i1"), workOnce))
  const published = (await objects()).get("checkpoint")
  await lose()

  const [{ keptAt, retiredKeys }] = (await recover()).lostCheckpoints
  expect(retiredKeys).toEqual([expect.stringContaining("old")])
  expect((await objects()).get(keptAt)).toEqual(published)
  expect((await objects()).get("checkpoint")).not.toEqual(published)
  expect((await fail(workOnce)).message).toContain("no key may sign two histories")
})
