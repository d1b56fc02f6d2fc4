import { readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { testDatabase } from "@countersign/testing"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"
import { hostile, live } from "../lines.fixture.js"

const session = ["--worker", "w1", "--task", "t1"]

it("corrects a worker through files, with exact numbers, inert text and no database", async () => {
  const { run, json, start, cwd } = cli({ COUNTERSIGN_ENVELOPE_SECRET: "current" })
  const at = [...session, "--root", "repo", "--generation", "9007199254740993"]
  const body = `${hostile}\u{e0041}`
  const issued = await run(["envelope", "issue", ...at, "--body", body, "--sequence", "18446744073709551614"])
  expect(issued.stdout).not.toMatch(live)
  expect(JSON.parse(issued.stdout)).toMatchObject({ body })
  writeFileSync(join(cwd, "wire"), issued.stdout)
  writeFileSync(join(cwd, "other"), "another\n")

  // Its input never ends.
  const flooded = start(["envelope", "receive", ...at])
  flooded.child.stdin.write(Buffer.alloc(2 * 1024 * 1024, " "))
  const [applied, forged, tooLarge] = await Promise.all([
    run(["envelope", "receive", ...at], issued.stdout),
    run(["envelope", "receive", "wire", ...at, "--secret-file", "other", "--json"]),
    flooded.finished
  ])
  expect(applied).toMatchObject({ status: 0, stdout: expect.stringMatching(/^status +applied$/m) })
  expect(applied.stdout).not.toMatch(live)
  expect(forged.status).toBe(1)
  expect(JSON.parse(forged.stdout)).toMatchObject({ status: "rejected", error: { reason: "InvalidSignature" } })
  expect(tooLarge).toMatchObject({ status: 1, stdout: expect.stringContaining("larger than the limit") })

  expect(await json(["envelope", "rebind", ...at.with(-1, "9007199254740995")])).toMatchObject({
    leaseGeneration: "9007199254740995",
    lastSequence: "18446744073709551614",
    scope: { note: body }
  })
  expect(readdirSync(cwd).sort()).toEqual(["other", "repo", "wire"])
})

it("fetches what waits in the database, and clears the block that it causes", async () => {
  const { run, json } = cli({ ...(await testDatabase()).env, COUNTERSIGN_ENVELOPE_SECRET: "current" })
  await json(["envelope", "issue", ...session, "--generation", "2", "--packages", "billing,docs"])
  await json(["envelope", "issue", ...session, "--generation", "1", "--body", "From an old lease."])
  const fetched = await run(["envelope", "receive", ...session, "--generation", "2", "--fetch", "--json"])
  expect(fetched.status).toBe(1)
  expect(JSON.parse(fetched.stdout)).toMatchObject({ data: [{ status: "applied" }, { status: "blocked" }] })

  const [listed, foreign] = await Promise.all([
    run(["envelope", "list", "--state", "blocked"]),
    run(["envelope", "status", ...session, "--org", "other", "--json"])
  ])
  expect(listed.stdout).toMatch(/^w1 +t1 +blocked +2 +1 /m)
  expect(JSON.parse(foreign.stdout)).toMatchObject({ error: { code: "ENVELOPE_REFUSED", reason: "MissingBinding" } })
  expect(await json(["envelope", "clear-block", ...session])).toMatchObject({
    state: "active",
    scope: { exclusive: true, packageAllowlist: ["billing", "docs"] }
  })
})
