import { describeOnServer, scratchFolder, serverDatabase, sqlOn, testDatabase } from "@countersign/testing"
import { expect, it } from "vitest"
import { countersign, script } from "./process.fixture.js"

const invitation = /approvals approve (\S+)\n[^]*Ctrl-C/

describeOnServer("the example", () => {
  it("migrates an empty database, plays twice, and withdraws its request when stopped", async () => {
    const databaseUrl = await serverDatabase({ migrated: false })
    const place = { cwd: scratchFolder(), env: { DATABASE_URL: databaseUrl, PORT: "0" } }
    expect(await script(place, "main.ts", "--once").finished()).toContain("Migrated the database")

    const second = script(place, "main.ts")
    const [, approvalId] = await second.printed(invitation)
    second.child.kill("SIGINT")
    expect(await second.finished()).not.toContain("Migrated the database")

    const rows = await sqlOn(databaseUrl, "select status from countersign.approvals where id = $1", [approvalId])
    expect(rows).toEqual([{ status: "cancelled" }])
    expect(await sqlOn(databaseUrl, "select revoked_at is not null as revoked from countersign.tokens")).toEqual([
      { revoked: true },
      { revoked: true }
    ])

    // The story checks itself through the services. These are the tables' own account of two runs.
    const twice = async (query: string, row: object) => expect(await sqlOn(databaseUrl, query)).toEqual([row, row])
    await twice(
      `select b.status, b.price_cents, array_agg(a.status order by a.generation) as requests
       from countersign.approvals as a join travel.bookings as b on b.id = a.target_id
       where a.action_name = 'booking.cancel' group by b.id`,
      { status: "cancelled", price_cents: 1400_00, requests: ["superseded", "approved"] }
    )
    await twice(
      `select i.refunded_cents, array_agg(e.evaluated_risk || ' ' || (e.approval_id is not null) order by e.occurred_at) as refunds
       from countersign.entries as e join travel.invoices as i on i.id = e.target_id
       where e.action_name = 'invoice.refund' and e.status = 'succeeded' and e.delegation_id is not null group by i.id`,
      { refunded_cents: 640_00, refunds: ["medium false", "critical true"] }
    )
    await twice(
      `select r.outcome, r.attested_by, b.price_cents, b.revision from countersign.reversals as r
       join countersign.entries as e on e.id::text = r.id::text join travel.bookings as b on b.id = e.target_id`,
      { outcome: "full", attested_by: "reverse_action", price_cents: 900_00, revision: 3 }
    )
    await countersign(place, "rebuild", "--check")
  })
})

it("answers through a web handler, and exits after close", async () => {
  const place = { cwd: scratchFolder(), env: (await testDatabase()).env }
  expect(await script(place, "snippets/http-handler.ts").finished()).toContain("200")
})
