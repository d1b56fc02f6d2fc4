import { legalHolds } from "@countersign/payloads"
import { Database } from "@countersign/sql"
import { anEntry, describeOnServer, query, serverDatabase, start, untilWaiting } from "@countersign/testing"
import { Effect, Stream } from "effect"
import { expect, it } from "vitest"
import { Journal } from "./Journal.js"
import { advance, unwritten } from "./Projection.js"
import { Projections } from "./Rebuild.js"

const placedAt = "2026-01-01T00:00:00.000000Z"
const hold = { organizationId: "default", subject: "person:1", reason: "A dispute", placedAt }
const after = (stream, event) => advance(legalHolds, stream, [{ ...anEntry(), event }])

describeOnServer("a repair", () => {
  // A writer that changes a row would fail the repair's snapshot. This one finds no row, so only the lock tells of it.
  it("does not bring back a missing row while the event that removes it is in flight", async () => {
    const databaseUrl = await serverDatabase()
    const { run } = await start({}, { databaseUrl })
    const [database, journal, { rebuild, check }] = await run(Effect.all([Database, Journal, Projections]))
    const placed = after(unwritten("h1", placedAt), { _tag: "Placed", hold })
    await run(journal.commit(placed))
    await run(query("delete from countersign.legal_holds"))

    let repair: Promise<unknown> | undefined
    const repairMeanwhile = Effect.promise(() => {
      repair = run(Stream.runDrain(rebuild))
      return Promise.race([repair, untilWaiting(databaseUrl, "Lock")])
    })
    const release = journal.commit(after(placed.next, { _tag: "Released", reason: "Settled" }))
    await run(database.transaction(Effect.zipRight(release, repairMeanwhile)))
    await repair
    expect([...(await run(Stream.runCollect(check)))]).toEqual([])
  })
})
