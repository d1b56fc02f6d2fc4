import { LedgerStore } from "@countersign/ledger"
import { PayloadService } from "@countersign/payloads"
import { checkBundle, checkConsistency } from "@countersign/proof"
import { anEntry, entries, user } from "@countersign/testing"
import { Effect, Either } from "effect"
import { expect, it } from "vitest"
import { keys, openLog } from "./log.fixture.js"

it("erases a person's data on the record, and keeps every earlier proof good", async () => {
  const { run, grow, verify, proofs, query } = await openLog()
  const [ledger, payloads] = await run(Effect.all([LedgerStore, PayloadService]))
  const attachments = [{ payloadKind: "note", contents: { name: "A customer" }, subjects: ["person:1"] }]
  const { entry } = await run(ledger.append(anEntry(), { attachments }))
  const older = await grow(0)
  const before = await run(proofs.bundle({ entryId: entry.id }))
  const kept = () => query("select from countersign.payloads where contents is not null")
  expect(await kept()).toHaveLength(1)

  expect(await run(payloads.erase(user(), { subject: "person:1" }))).toMatchObject({ erased: 1, complete: true })
  expect(await kept()).toEqual([])
  expect(await run(entries({ targetType: "subject", targetId: "person:1" }))).toMatchObject([
    { actionName: "countersign.erasure.requested", principalId: "u1" },
    { actionName: "countersign.erasure.completed" }
  ])

  await grow(0)
  expect(await verify({ keys, checkpoint: older })).toMatchObject({ ok: true, unsealed: 0 })
  for (const bundle of [before, await run(proofs.bundle({ entryId: entry.id }))]) {
    expect(Either.getOrThrow(checkBundle(bundle, { keys })).entries).toEqual([entry])
  }
  const grown = checkConsistency(await run(proofs.consistency({ older })), { keys, checkpoint: older })
  expect(Either.isRight(grown)).toBe(true)
})
