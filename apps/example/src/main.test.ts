import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describeOnServer, scratchFolder, serverDatabase, sqlOn } from "@countersign/testing"
import { expect, it } from "vitest"
import { countersign, script } from "./process.fixture.js"

const invitation = /approvals approve (\S+)\n[^]*Ctrl-C/

it("plays beside a run that is still up on the embedded database, which then acts on a decision", async () => {
  const place = { cwd: scratchFolder(), env: {} }
  const first = script(place, "main.ts")
  const [, approvalId] = await first.printed(invitation)

  expect(await script(place, "main.ts", "--once").finished()).toContain("The trail is in exports/ledger.jsonl")

  await countersign(place, "approvals", "approve", approvalId!, "--yes")
  await first.printed(/The agent ran it/)
  first.child.kill("SIGINT")
  expect(await first.finished()).toContain("Stopped.")

  const lines = readFileSync(join(place.cwd, "exports/ledger.jsonl"), "utf8").trimEnd().split("\n")
  expect(new Set(lines).size).toBe(lines.length)
})

describeOnServer("the example", () => {
  it("migrates an empty database, plays twice, and withdraws its request when stopped", async () => {
    const databaseUrl = await serverDatabase({ migrated: false })
    const place = { cwd: scratchFolder(), env: { DATABASE_URL: databaseUrl } }
    expect(await script(place, "main.ts", "--once").finished()).toContain("Migrated the database")

    const second = script(place, "main.ts")
    const [, approvalId] = await second.printed(invitation)
    second.child.kill("SIGINT")
    expect(await second.finished()).not.toContain("Migrated the database")

    const rows = await sqlOn(databaseUrl, "select status from countersign.approvals where id = $1", [approvalId])
    expect(rows).toEqual([{ status: "cancelled" }])
  })
})
