import { anEntry, connectTo, describeOnServer, serverDatabase } from "@countersign/testing"
import { openLedger } from "countersign/promises"
import { expect, it, onTestFinished } from "vitest"
import { cli } from "../cli.fixture.js"

describeOnServer("status", () => {
  it("names the open transaction that holds the horizon back", async () => {
    const databaseUrl = await serverDatabase()
    const { run } = cli({ DATABASE_URL: databaseUrl })
    const ledger = await openLedger({ databaseUrl })
    onTestFinished(ledger.close)
    const client = await connectTo(`${databaseUrl}?application_name=billing`)
    const { rows } = await client.query("select pg_backend_pid() as pid")
    await client.query("begin")
    await ledger.append(anEntry(), { client })
    expect((await run(["status"])).stdout).toMatch(
      new RegExp(`Held back by +pid ${rows[0].pid}, .*application billing`)
    )
    await client.query("commit")
    expect((await run(["status"])).stdout).not.toContain("Held back by")
  })
})
