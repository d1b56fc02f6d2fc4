import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describeOnServer, scratchFolder, serverDatabase, sqlOn } from "@countersign/testing"
import { expect, it } from "vitest"
import { countersign, fromRoot, script } from "./process.fixture.js"

describeOnServer("the access snippet", () => {
  it("refuses a caller without the scope, on the record", async () => {
    const place = { cwd: scratchFolder(), env: { DATABASE_URL: await serverDatabase() } }
    expect(await script(place, "snippets/enforced-scopes.ts").finished()).toBe(
      "MissingScope\naction-ledger.approval.approve\n"
    )
  })
})

// Installed.package.test.ts runs the other snippets.
describeOnServer("the transaction snippets", () => {
  it("ship an order through each library", async () => {
    const databaseUrl = await serverDatabase({ migrated: false })
    const place = { cwd: scratchFolder(), env: { DATABASE_URL: databaseUrl } }
    const output = await script(place, "snippets/transactions.ts").finished()
    expect(output).toBe("order.ship ord_1\norder.ship ord_2\norder.ship ord_3\n")
    expect(await sqlOn(databaseUrl, "select distinct status from orders")).toEqual([{ status: "shipped" }])
  })

  it("are exported to a file, and once to a table even after a reset", async () => {
    const databaseUrl = await serverDatabase({ migrated: false })
    const place = { cwd: scratchFolder(), env: { DATABASE_URL: databaseUrl } }
    await script(place, "snippets/transactions.ts").finished()
    await sqlOn(databaseUrl, "create table shipments (entry_id uuid, occurred_at timestamptz, order_id text)")
    const config = fromRoot("apps/example/src/snippets/exporters/effect.config.ts")
    await countersign(place, "worker", "--once", "--config", config)
    await countersign(place, "exporters", "reset", "shipments", "--to", "start", "--yes")
    await countersign(place, "worker", "--once", "--config", config)
    expect(await sqlOn(databaseUrl, "select order_id from shipments")).toHaveLength(3)
    expect(readFileSync(join(place.cwd, "audit/entries.jsonl"), "utf8").match(/"order\.ship"/g)).toHaveLength(3)
  })
})
