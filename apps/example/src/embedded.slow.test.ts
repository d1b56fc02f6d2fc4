import { once } from "node:events"
import { readFileSync } from "node:fs"
import { createServer } from "node:net"
import { join } from "node:path"
import { scratchFolder } from "@countersign/testing"
import { expect, it, onTestFinished } from "vitest"
import { countersign, script } from "./process.fixture.js"

const invitation = /approvals approve (\S+)\n[^]*Ctrl-C/

it("plays beside a run that is still up on the embedded database, which then acts on a decision", async () => {
  const busy = createServer().listen(0, "127.0.0.1")
  onTestFinished(() => void busy.close())
  await once(busy, "listening")
  const place = { cwd: scratchFolder(), env: { PORT: String(busy.address().port) } }
  const first = script(place, "main.ts")
  const [, approvalId] = await first.printed(invitation)

  const [, url, authorization] = await first.printed(/URL +(\S+)\/mcp\n +Header +Authorization: (.+)\n/)
  const tools = await fetch(`${url}/v1/tools`, { headers: { authorization } })
  expect((await tools.json()).data).toContainEqual(expect.objectContaining({ name: "create_person" }))

  const [, code] = await first.printed(/#\/sign-in\/(\S+)\n/)
  expect((await fetch(`${url}/v1/sign-in`, { method: "POST", headers: { authorization: `Bearer ${code}` } })).ok).toBe(
    true
  )

  expect(await script(place, "main.ts", "--once").finished()).toContain("The trail is in exports/ledger.jsonl")

  await countersign(place, "approvals", "approve", approvalId!, "--yes")
  await first.printed(/The agent ran it/)
  first.child.kill("SIGINT")
  expect(await first.finished()).toContain("Stopped.")

  const lines = readFileSync(join(place.cwd, "exports/ledger.jsonl"), "utf8").trimEnd().split("\n")
  expect(new Set(lines).size).toBe(lines.length)
})
