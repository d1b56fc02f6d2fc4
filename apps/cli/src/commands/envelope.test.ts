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

it("opens a session, and confines, stops, instructs and resumes its worker with no generation", async () => {
  const { env } = await testDatabase()
  const { run, json } = cli({ ...env, COUNTERSIGN_ENVELOPE_SECRET: "current" })
  const send = async (...args: Array<string>) => (await run(["envelope", ...args, ...session])).stdout
  expect(await run(["envelope", "stop", ...session])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("No session is open for the worker w1 and the task t1.")
  })
  await send("open", "--generation", "4")
  expect(await send("confine", "--packages", "file.read,docs")).toBe("Sent. w1 keeps to file.read, docs.\n")
  expect(await send("stop")).toBe("Sent. w1 is stopped.\n")
  expect(await send("instruct", "Wait.")).toBe("Sent. w1 is stopped.\n")
  expect((await run(["envelope", "list"])).stdout).toMatch(/w1 .* stopped \(not received yet\)/)
  expect(await send("resume", "--instruction", "Go on.")).toBe("Sent. w1 keeps to file.read, docs.\n")
  expect(await send("unconfine")).toBe("Sent. w1 is not confined.\n")
  const { data } = await json(["envelope", "receive", ...session, "--generation", "4", "--fetch"])
  expect(data.map(({ body }) => body)).toEqual(["", "", "Wait.", "Go on.", ""])

  expect(await cli({ ...env, COUNTERSIGN_ENVELOPE_SECRET: "" }).run(["envelope", "stop", ...session])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Set COUNTERSIGN_ENVELOPE_SECRET")
  })
})
