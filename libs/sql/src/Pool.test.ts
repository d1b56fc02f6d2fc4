import { anEntry, describeOnServer, entries, serverDatabase, sqlOn, start } from "@countersign/testing"
import { LedgerStore } from "countersign"
import { Effect } from "effect"
import { expect, it } from "vitest"
import { Database } from "./Database.js"
import { expectStoryToHold, storyTable } from "./story.fixture.js"

describeOnServer("a pool", () => {
  it.each([
    // Work that asked for a second connection while it held one would wait for ever.
    ["one connection", "read committed", 1],
    ["sessions at repeatable read", "repeatable read", 10],
    ["sessions at serializable", "serializable", 10]
  ])("of %s gives the same results", async (_, level, maxConnections) => {
    const databaseUrl = await serverDatabase()
    const name = new URL(databaseUrl).pathname.slice(1)
    await sqlOn(databaseUrl, `${storyTable}; alter database ${name} set default_transaction_isolation = '${level}'`)
    await expectStoryToHold(databaseUrl, maxConnections)
  })

  it("that stays full refuses with a typed error, writes nothing late, and recovers", async () => {
    const { run, fail } = await start({}, { databaseUrl: await serverDatabase(), maxConnections: 1 })
    const [{ pool }, ledger] = await run(Effect.all([Database, LedgerStore]))
    const held = await pool.connect()
    pool.options.connectionTimeoutMillis = 10
    const refusal = await fail(ledger.append(anEntry({ targetId: "refused" })))
    pool.options.connectionTimeoutMillis = 30_000
    held.release()
    expect(refusal).toMatchObject({ code: "UNAVAILABLE", message: expect.stringContaining("maxConnections") })
    await run(ledger.append(anEntry({ targetId: "kept" })))
    expect(await run(entries({ targetType: "booking" }))).toMatchObject([{ targetId: "kept" }])
  })
})
