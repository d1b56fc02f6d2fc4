import { scopes } from "@countersign/access"
import { Checkpoints } from "@countersign/export"
import { cursorOf, LedgerStore } from "@countersign/ledger"
import { anEntry, connectTo, describeOnServer } from "@countersign/testing"
import { Effect } from "effect"
import { afterEach, expect, it, vi } from "vitest"
import { entry, serve, tool, tools } from "./server.fixture.js"

afterEach(() => void vi.unstubAllEnvs())

const key = (value: string) => ({ "idempotency-key": value })
const confirmed = true

it("records in the caller's name, keeps the token, and replays under a new one", async () => {
  const { as, staff } = await serve()
  const recorder = { scopes: [scopes.record] }
  const [first, second, other, maria] = [
    await as("agent:a1", recorder),
    await as("agent:a1", recorder),
    await as("agent:a2", recorder),
    await staff()
  ]
  const recorded = await first("POST /v1/entries", entry, key("k"))
  expect(recorded).toMatchObject({
    status: 201,
    body: {
      replayed: false,
      entry: { principalType: "agent", principalId: "a1", apiTokenId: first.id, idempotencyKey: "k" }
    }
  })
  expect((await second("POST /v1/entries", entry, key('"k"'))).body).toEqual({ ...recorded.body, replayed: true })
  expect(await second("POST /v1/entries", { ...entry, targetId: "b2" }, key("k"))).toMatchObject({
    status: 422,
    body: { code: "IDEMPOTENCY_CONFLICT" }
  })
  expect((await other("POST /v1/entries", entry, key("k"))).body).toMatchObject({ replayed: false })

  const identity = ["principalId", "actorType", "organizationId", "apiTokenId", "sessionId", "internalRequest", "event"]
  for (const field of [...identity, "approvalId", "delegationId", "authorizationSource", "idempotencyFingerprint"]) {
    expect(await maria("POST /v1/entries", { ...entry, [field]: "x" })).toMatchObject({ status: 400, body: { field } })
  }
  expect((await maria("POST /v1/entries", { ...entry, actionName: "countersign.token.created" })).status).toBe(400)

  const forNoor = { ...entry, targetId: "a/../b c", status: "failed", onBehalfOf: { type: "user", id: "noor" } }
  expect((await first("POST /v1/entries", forNoor)).body.reason).toBe("MissingScope")
  const notStaff = await as("agent:a3", { scopes: [scopes.record, scopes.recordOnBehalf] })
  expect((await notStaff("POST /v1/entries", forNoor)).body.reason).toBe("ActorTypeNotAllowed")
  const onBehalf = (await maria("POST /v1/entries", forNoor, key("k"))).body.entry
  expect(onBehalf).toMatchObject({
    principalId: "noor",
    actorType: null,
    apiTokenId: maria.id,
    authorizationSource: "countersign.api.on_behalf"
  })
  expect((await (await staff())("POST /v1/entries", forNoor, key("k"))).body).toEqual({
    entry: onBehalf,
    replayed: true
  })

  expect((await maria(`GET /v1/entries/${onBehalf.id}`)).body).toEqual(onBehalf)
  expect((await maria("GET /v1/timeline?targetType=booking&targetId=a%2F..%2Fb+c")).body.data).toEqual([onBehalf])
  expect((await maria("GET /v1/entries?status=failed")).body.data).toEqual([onBehalf])
  const query = "GET /v1/entries?targetType=booking&status=failed&status=succeeded&limit=2"
  const { nextCursor } = (await maria(query)).body
  expect((await maria(`${query}&cursor=${nextCursor}`)).body).toEqual({ data: [recorded.body.entry], nextCursor: null })

  const reversal = `/v1/entries/${recorded.body.entry.id}/reversal`
  expect((await maria(`GET ${reversal}`)).body).toEqual({ reversal: null })
  expect((await first(`POST ${reversal}`, { outcome: "full" })).status).toBe(201)
  expect((await maria(`GET ${reversal}`)).body.reversal).toMatchObject({ outcome: "full", attestedBy: null })
})

it("holds a call, lets its requester follow the request, and runs it once approved", async () => {
  const broken = tool("broken", { effect: "database" }, () => Effect.fail(new Error("No such mailbox.")))
  const { as, staff } = await serve({ tools: [...tools, broken] })
  const [agent, other, maria] = [await as("agent:a1", { scopes: ["mail"] }), await as("agent:a2"), await staff()]
  expect((await other("GET /v1/tools")).body.data).toEqual([])
  const purge = (id: string, more = {}, caller = agent) =>
    caller("POST /v1/tools/purge/calls", { input: { id, note: "CONTENTS" }, ...more }, key(id))

  const held = await purge("m1")
  expect(held).toMatchObject({ status: 409, body: { code: "APPROVAL_REQUIRED", opened: true } })
  const path = `/v1/approvals/${held.body.approvalId}`
  expect((await agent(`GET ${path}`)).body.status).toBe("pending")
  expect((await other(`GET ${path}`)).body).toEqual((await other("GET /v1/approvals/apr_none")).body)
  expect((await agent(`POST ${path}/approve`, { confirmed })).status).toBe(403)
  expect((await maria(`POST ${path}/approve`, {})).status).toBe(428)
  const [waiting, calling] = [agent(`GET ${path}/wait`), purge("m1", { waitSeconds: 30 })]
  await maria(`POST ${path}/approve`, { confirmed })
  expect((await waiting).body).toMatchObject({ status: "approved", decidedByPrincipalId: "maria" })
  const { body: ran } = await calling
  expect(ran).toMatchObject({ value: { did: "m1" }, replayed: false })
  expect((await purge("m1")).body).toEqual({ ...ran, replayed: true })
  expect((await maria(`GET /v1/entries/${ran.entryId}/explanation`)).body.approval.votes).toMatchObject([
    { by: "maria" }
  ])

  const second = `/v1/approvals/${(await purge("m2")).body.approvalId}`
  await maria(`POST ${second}/deny`, { confirmed, comment: "Not that one." })
  expect(await purge("m2")).toMatchObject({ status: 403, body: { code: "APPROVAL_DENIED", comment: "Not that one." } })
  expect((await maria(`POST ${second}/reopen`, { confirmed })).body.reopened).toBe(true)
  const third = `/v1/approvals/${(await purge("m2")).body.approvalId}`
  expect((await agent(`POST ${third}/cancel`, {})).body.status).toBe("cancelled")

  // A token that is revoked while its call waits does not get to run it.
  const leaving = await as("agent:a3", { scopes: ["mail"] })
  const late = purge("m3", { waitSeconds: 30 }, leaving)
  const pending = await vi.waitUntil(async () => (await maria("GET /v1/approvals?status=pending")).body.data[0], 20_000)
  await leaving.revoke()
  await maria(`POST /v1/approvals/${pending.id}/approve`, { confirmed })
  expect((await late).status).toBe(401)

  for (const list of ["entries?limit=200", "approvals", "tail"]) {
    expect(JSON.stringify((await maria(`GET /v1/${list}`)).body.data)).not.toContain("CONTENTS")
  }
  expect((await agent("POST /v1/tools/broken/calls", { input: { id: "m1" } })).body).toMatchObject({
    status: 422,
    code: "TOOL_FAILED",
    toolError: "No such mailbox."
  })

  const { code, entryId } = (await agent("POST /v1/tools/hang/calls", { input: { id: "m1" } })).body
  expect(code).toBe("OUTCOME_UNKNOWN")
  expect((await maria("GET /v1/unresolved-actions")).body.data).toMatchObject([{ id: entryId }])
  await maria(`POST /v1/unresolved-actions/${entryId}/resolve`, { outcome: "happened", reason: "Seen.", confirmed })
  expect((await maria("GET /v1/unresolved-actions")).body.data).toEqual([])
})

it("lets only the chain or an operator revoke a delegation, whose scopes then stop counting", async () => {
  const { as, staff } = await serve()
  const lends = { scopes: [scopes.delegate, scopes.record] }
  const [grantor, stranger, maria] = [await as("user:ana", lends), await as("user:bo", lends), await staff()]
  const grant = async () =>
    (
      await grantor("POST /v1/delegations", {
        to: { type: "agent", id: "a1" },
        scopes: [scopes.record],
        lifetimeSeconds: 60
      })
    ).body
  const [{ id, grantedAt, expiresAt }, second] = [await grant(), await grant()]
  expect(Date.parse(expiresAt) - Date.parse(grantedAt)).toBe(60_000)
  const delegate = await as("agent:a1", { delegationId: id })
  expect((await delegate("GET /v1/me")).body).toMatchObject({ scopes: [scopes.record], delegationId: id })
  expect((await delegate("POST /v1/entries", entry)).body.entry).toMatchObject({
    delegationId: id,
    delegatedByPrincipalId: "ana"
  })
  expect((await stranger(`POST /v1/delegations/${id}/revoke`, {})).body.reason).toBe("NotOnChain")
  expect((await maria(`GET /v1/delegations/${id}`)).body.status).toBe("active")
  await grantor(`POST /v1/delegations/${id}/revoke`, {})
  await maria(`POST /v1/delegations/${second.id}/revoke`, {})
  expect((await maria("GET /v1/delegations?status=revoked")).body.data).toHaveLength(2)
  expect((await delegate("POST /v1/entries", entry)).body.reason).toBe("DelegationRevoked")
})

it("carries a correction to the bound worker, and to the gate", async () => {
  const { as, staff } = await serve()
  const session = { workerSession: "w1", task: "t1" }
  const at = { leaseGeneration: "9007199254740993" }
  const [maria, worker] = [await staff(), await as("agent:a1", { scopes: ["mail"], envelopeSession: session })]
  const correction = {
    ...session,
    ...at,
    body: "Keep to docs.",
    scope: { exclusive: true, packageAllowlist: ["docs"], note: "NOTE" }
  }
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "")
  expect(await maria("POST /v1/envelopes", correction)).toMatchObject({
    status: 501,
    body: { reason: "MissingSecret" }
  })

  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "a secret")
  const send = async () => (await worker("POST /v1/tools/send/calls", { input: { id: "m1" } })).body
  expect((await send()).code).toBe("SESSION_BLOCKED")
  await maria("POST /v1/sessions", { ...session, ...at })
  expect((await worker("GET /v1/session")).body).toMatchObject({ state: "active", ...at })
  expect((await send()).value).toEqual({ did: "m1" })
  const { wire } = (await maria("POST /v1/envelopes", correction)).body
  expect(JSON.parse(wire)).toMatchObject({ seq: 1, issuer_session: "user:maria" })
  expect((await worker("GET /v1/session/envelopes")).body.data).toEqual([{ position: 1, wire }])
  const receive = async () => (await worker("POST /v1/session/envelopes/1/receive", at)).body
  expect(await receive()).toMatchObject({ status: "applied", body: "Keep to docs.", sequence: "1", error: null })
  expect((await receive()).status).toBe("duplicate")
  expect((await send()).reason).toBe("OutsideScope")

  const next = { leaseGeneration: "9007199254740994" }
  const answers = [
    await maria("POST /v1/sessions/rebind", { ...session, ...next }),
    await maria("POST /v1/sessions/clear-block", session),
    await maria("GET /v1/sessions")
  ].map(({ body }) => body)
  expect(answers).toMatchObject([next, next, { data: [next] }])
  expect(JSON.stringify(answers)).not.toContain("NOTE")
  expect(await receive()).toMatchObject({ code: "ENVELOPE_REFUSED", reason: "StaleGeneration" })
  await maria("POST /v1/envelopes", correction)
  expect((await worker("POST /v1/session/envelopes/2/receive", next)).body.error).toEqual({
    reason: "StaleGeneration",
    message: expect.any(String)
  })
})

it("receives all that waits for a bound token, and says what to set if there is no secret to check it", async () => {
  const { as, staff } = await serve()
  const session = { workerSession: "w1", task: "t1" }
  const [maria, worker] = [await staff(), await as("agent:a1", { envelopeSession: session })]
  const receive = (who = worker) => who("POST /v1/session/receive", {})
  expect((await receive(await as("agent:free"))).body).toEqual({ bound: false, stopped: false, instructions: [] })
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "a secret")
  await maria("POST /v1/sessions", { ...session, leaseGeneration: "3" })
  await maria("POST /v1/envelopes", { ...session, leaseGeneration: "3", body: "Use pnpm." })
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "")
  expect(await receive()).toMatchObject({
    status: 501,
    body: { detail: expect.stringContaining("COUNTERSIGN_ENVELOPE_SECRET") }
  })
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "a secret")
  expect((await receive()).body).toEqual({ bound: true, stopped: false, instructions: ["Use pnpm."] })
})

it("pages the tail, waits for more, and advances a checkpoint by compare-and-set", async () => {
  const { run, staff } = await serve()
  const maria = await staff()
  const tail = async (query: string) => (await maria(`GET /v1/tail?targetType=booking&${query}`)).body
  for (const targetId of ["1", "2", "3"]) await maria("POST /v1/entries", { ...entry, targetId })
  const first = await tail("limit=2")
  const second = await tail(`after=${first.cursor}`)
  expect([...first.data, ...second.data].map(({ targetId }) => targetId)).toEqual(["1", "2", "3"])
  expect(await tail(`after=${second.cursor}`)).toEqual({ data: [], cursor: second.cursor })
  const poll = tail(`after=${second.cursor}&waitSeconds=30`)
  await maria("POST /v1/entries", { ...entry, targetId: "4" })
  const third = await poll
  expect(third.data).toMatchObject([{ targetId: "4" }])

  const consume = (name: string) => run(Effect.flatMap(Checkpoints, (all) => all.consume({ name }, () => Effect.void)))
  await consume("warehouse")
  const exporters = async () =>
    (await run(Effect.flatMap(Checkpoints, ({ list }) => list()))).find(({ name }) => name === "warehouse")
  const before = await exporters()
  const advance = (from: string | null, to: string) => maria("PUT /v1/checkpoints/warehouse", { from, to })
  expect((await maria("GET /v1/checkpoints/warehouse")).body.cursor).toBeNull()
  expect([(await advance(null, first.cursor)).status, (await advance(null, first.cursor)).status]).toEqual([200, 200])
  const race = await Promise.all([advance(first.cursor, second.cursor), advance(first.cursor, third.cursor)])
  const { cursor } = (await maria("GET /v1/checkpoints/warehouse")).body
  expect(race.map(({ status, body }) => [status, body.cursor]).sort()).toEqual([
    [200, cursor],
    [409, cursor]
  ])
  expect((await advance(cursor, first.cursor)).body.field).toBe("to")
  expect(
    (await advance(cursor, cursorOf({ ...third.data[0], occurredAt: "2999-01-01T00:00:00.000000Z" }))).body.field
  ).toBe("to")
  expect(await exporters()).toEqual(before)
  await expect(consume("countersign:default/warehouse")).rejects.toThrow("reserved")
})

describeOnServer("a checkpoint", () => {
  it("does not pass an entry that is yet to commit", async () => {
    const { run, staff, options } = await serve()
    const maria = await staff()
    const client = await connectTo(options.databaseUrl)
    await client.query("begin")
    await run(Effect.flatMap(LedgerStore, (ledger) => ledger.append(anEntry(), { client })))
    const move = { from: null, to: cursorOf((await maria("POST /v1/entries", entry)).body.entry) }
    expect(await maria("PUT /v1/checkpoints/c", move)).toMatchObject({ status: 503, body: { reason: "Contention" } })
    await client.query("commit")
    expect((await maria("PUT /v1/checkpoints/c", move)).status).toBe(200)
  })
})
