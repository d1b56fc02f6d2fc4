import { mutantJson, mutantValues } from "@countersign/testing"
import { afterEach, expect, it, vi } from "vitest"
import { entry, serve } from "./server.fixture.js"

afterEach(() => void vi.unstubAllEnvs())

const open = async () => {
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "a secret")
  const { staff } = await serve({ serve: { requestsPerMinute: 1_000_000, pendingApprovals: 10_000 } })
  const owner = await staff("owner")
  const survives = async (line: string, body?: Buffer, headers?: Record<string, string>) => {
    const answer = await owner(line, body, headers)
    const said = `${answer.status} ${JSON.stringify(answer.body)}`
    expect(said, `${line.slice(0, 300)} ${body?.subarray(0, 300)}`).not.toMatch(
      /^5|INTERNAL_ERROR|-32603|database refused/
    )
  }
  return { owner, survives }
}

it("answers every damaged body and query as the client's mistake", async () => {
  const { owner, survives } = await open()
  const { id } = (await owner("POST /v1/entries", entry)).body.entry
  const { approvalId } = (await owner("POST /v1/tools/purge/calls", { input: { id: "m1" } })).body
  const { cursor } = (await owner("GET /v1/tail?limit=1")).body
  const session = { workerSession: "w1", task: "t1", leaseGeneration: "1" }
  const scope = { packageAllowlist: ["a"], exclusive: true, note: "n" }
  const bodies = {
    "POST /v1/entries": { ...entry, summary: "s", attachments: [{ payloadKind: "note", contents: { a: 1 } }] },
    "POST /v1/tools/send/calls": { input: { id: "m1", note: "n" }, reasonCode: "r", confirmed: true },
    "POST /v1/tools/purge/calls": { input: { id: "m1" }, approvalId },
    "POST /v1/approvals": { tool: "purge", input: { id: "m2", note: "n" } },
    [`POST /v1/approvals/${approvalId}/deny`]: { confirmed: true, comment: "c" },
    "POST /v1/delegations": { to: { type: "agent", id: "a" }, scopes: ["mail"], lifetimeSeconds: 60, budget: 3 },
    [`POST /v1/entries/${id}/reversal`]: { outcome: "partial" },
    [`POST /v1/entries/${id}/payloads/read`]: { reasonCode: "audit", payloadKind: "note" },
    "POST /v1/sessions": session,
    "POST /v1/envelopes": { ...session, body: "stop", scope },
    "PUT /v1/checkpoints/c": { from: null, to: cursor }
  }
  for (const [line, valid] of Object.entries(bodies)) {
    expect((await owner(line, valid)).status, line).not.toBe(400)
    for (const body of mutantJson(valid, 30)) await survives(line, body)
  }

  const queries = {
    entries: { cursor, limit: 5, status: "failed", targetId: "b1", from: "2026-01-01T00:00Z" },
    "entries/search": { text: "booking", limit: 5 },
    approvals: { status: "pending", limit: 5 },
    activity: { from: "2026-01-01T00:00Z", to: "2027-01-01T00:00Z", intervals: 3 },
    tail: { after: cursor, limit: 5 }
  }
  for (const [path, valid] of Object.entries(queries)) {
    expect((await owner(`GET /v1/${path}?${new URLSearchParams(valid)}`)).status, path).toBe(200)
    for (const query of mutantValues(valid, 30)) {
      const pairs = Object.entries(query ?? {}).map(([name, value]) => [
        name,
        typeof value === "string" ? value : JSON.stringify(value)
      ])
      await survives(`GET /v1/${path}?${new URLSearchParams(pairs.slice(0, 10))}`)
    }
  }
})

it("answers every damaged MCP message as the client's mistake", async () => {
  const { survives } = await open()
  const calls = {
    send: { id: "m1", note: "n", _control: { idempotencyKey: "k", reasonCode: "r" } },
    list_action_ledger_entries: { targetType: "booking", limit: 5, from: "2026-01-01T00:00Z" },
    get_action_ledger_entry: { id: "e1" }
  }
  for (const [name, input] of Object.entries(calls)) {
    const valid = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } }
    for (const body of mutantJson(valid, 45))
      await survives("POST /mcp", body, { accept: "application/json, text/event-stream" })
  }
})
