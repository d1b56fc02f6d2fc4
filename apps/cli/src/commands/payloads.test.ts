import { randomBytes } from "node:crypto"
import { LedgerStore } from "@countersign/ledger"
import { query, start, testDatabase, user } from "@countersign/testing"
import { Effect } from "effect"
import { expect, it, vi } from "vitest"
import { cli } from "../cli.fixture.js"
import { hostile, live, patiently } from "../lines.fixture.js"

it("shows, redacts, holds and erases payloads, and rotates their key", async () => {
  const { env, options } = await testDatabase()
  const harness = await start({}, options)
  const attach = (targetId) =>
    Effect.flatMap(LedgerStore, (ledger) =>
      ledger.appendAs(
        user(),
        { actionName: "note.write", targetType: "person", targetId },
        { attachments: [{ payloadKind: "note", contents: { text: hostile, passport: "P1" } }] }
      )
    )
  const [{ entry }] = await harness.run(Effect.forEach(["1", "2", "3"], attach))
  const { run, json, start: begin } = cli({ ...env, COUNTERSIGN_MASTER_KEY: randomBytes(32).toString("hex") })
  const move = (object) =>
    harness.run(query("update countersign.payloads set object = $1 where 'person:3' = any(subjects)", [object]))
  await move("in a bucket that this process lacks")

  const [unconfirmed, vague, redacted, held, rotated, unfinished, keyless] = await Promise.all([
    run(["erase", "person:1"]),
    run(["payloads", "redact", entry.id, "--shred", "--tombstone", "--yes"]),
    json(["payloads", "redact", entry.id, "--fields", "passport", "--yes"]),
    json(["payloads", "hold", "person:2", "--reason", "Case 7"]),
    json(["payloads", "rotate-key"]),
    run(["erase", "person:3", "--yes"]),
    cli({ ...env, COUNTERSIGN_MASTER_KEY: "" }).run(["status"])
  ])
  expect(unconfirmed).toMatchObject({ status: 1, stderr: expect.stringContaining("--yes") })
  expect([vague.status, redacted, rotated.remaining]).toEqual([2, { changed: 1 }, 0])
  expect(unfinished).toMatchObject({ status: 1, stdout: expect.stringContaining("still to remove 1 object") })
  expect(keyless.stdout.includes("COUNTERSIGN_MASTER_KEY")).toBe("databaseUrl" in options)

  const waiting = begin(["erase", "person:3", "--yes", "--wait"])
  const [shown, refused, holds] = await Promise.all([
    run(["payloads", "show", entry.id, "--reason-code", "audit"]),
    run(["erase", "person:2", "--yes"]),
    json(["payloads", "holds"])
  ])
  expect(shown.stdout).toMatch(/^note:\n\(redacted\)\n[^]*"passport": "\[redacted\]"/)
  expect(shown.stdout).not.toMatch(live)
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("legal hold") })
  expect(holds.data).toEqual([held])

  await vi.waitUntil(() => waiting.output.stderr.includes("Waiting"), patiently)
  await move(null)
  expect(await waiting.finished).toMatchObject({ status: 0, stdout: expect.stringContaining("is complete") })
  await json(["payloads", "release", "person:2", "--reason", "Settled"])
  expect(await json(["erase", "person:2", "--yes"])).toMatchObject({ erased: 1, complete: true })
})
