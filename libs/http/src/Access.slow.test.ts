import { scopes } from "@countersign/access"
import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { afterEach, expect, it, vi } from "vitest"
import { route } from "./api/Route.js"
import { routes, routesOf } from "./Routes.js"
import { entry, everyScope, serve } from "./server.fixture.js"

afterEach(() => void vi.unstubAllEnvs())

const session = { workerSession: "w1", task: "t1" }
const generation = { leaseGeneration: "1" }
const confirmed = true
const { read, approve, record, delegate, operate, control, payloads } = scopes

/** One of everything, in the default organization. */
const furnish = async () => {
  vi.stubEnv("COUNTERSIGN_ENVELOPE_SECRET", "a secret")
  const server = await serve({ serve: { requestsPerMinute: 100_000 } })
  const owner = await server.staff("owner")
  const made = async (...args: Parameters<typeof owner>) => (await owner(...args)).body
  await owner("POST /v1/sessions", { ...session, ...generation })
  await owner("POST /v1/envelopes", { ...session, ...generation, body: "stop" })
  const ids = {
    entry: (await made("POST /v1/entries", { ...entry, attachments: [{ payloadKind: "note", contents: 1 }] })).entry.id,
    approval: (await made("POST /v1/tools/purge/calls", { input: { id: "m1" } })).approvalId,
    delegation: (await made("POST /v1/delegations", { to: { type: "agent", id: "a" }, scopes: [] })).id,
    unresolved: (await made("POST /v1/tools/hang/calls", { input: { id: "m1" } }, { "idempotency-key": "k" })).entryId,
    command: (await made("GET /v1/commands?idempotencyKey=k")).commandId,
    cursor: (await made("GET /v1/tail?limit=1")).cursor
  }
  expect(Object.values(ids)).toEqual(Object.keys(ids).map(() => expect.any(String)))
  expect((await owner("PUT /v1/checkpoints/c", { from: null, to: ids.cursor })).status).toBe(200)
  const everything = async () => {
    const { data, nextCursor } = await made("GET /v1/entries?limit=200")
    expect(nextCursor).toBeNull()
    return data.filter(({ event }) => event?._tag !== "Refused")
  }
  return { ...server, owner, ids, everything }
}

type Case = readonly [needs: ReadonlyArray<string> | string, line: string, elsewhere: number, body?: object]

/** For each route: who may use it, a request about the default organization, and its status from another one. */
const cases = (ids): Record<string, Case> => ({
  "entries.record": [[record], "POST /v1/entries", 400, { ...entry, amendsActionId: ids.entry }],
  "entries.list": [[read], "GET /v1/entries", 200],
  "entries.search": [[read], "GET /v1/entries/search?text=booking", 200],
  "entries.get": [[read], `GET /v1/entries/${ids.entry}`, 404],
  "entries.explain": [[read], `GET /v1/entries/${ids.entry}/explanation`, 404],
  "entries.readPayloads": [[payloads], `POST /v1/entries/${ids.entry}/payloads/read`, 404, { reasonCode: "audit" }],
  "entries.timeline": [[read], "GET /v1/timeline?targetType=booking&targetId=b1", 200],
  "tools.list": ["gate", "GET /v1/tools", 200],
  "tools.call": ["gate", "POST /v1/tools/purge/calls", 404, { input: { id: "m1" }, approvalId: ids.approval }],
  "commands.claim": ["gate", "POST /v1/commands", 404, { action: "payment.refund" }],
  "commands.report": ["claimant", `POST /v1/commands/${ids.command}/outcome`, 404, { outcome: "succeeded" }],
  "commands.extend": ["claimant", `POST /v1/commands/${ids.command}/extend`, 404, {}],
  "commands.get": [[read], `GET /v1/commands/${ids.command}`, 404],
  "commands.find": [[read], "GET /v1/commands?idempotencyKey=k", 404],
  "approvals.request": [[approve], "POST /v1/approvals", 200, { tool: "purge", input: { id: "m1" } }],
  "approvals.list": [[read], "GET /v1/approvals", 200],
  "approvals.get": [[read], `GET /v1/approvals/${ids.approval}`, 404],
  "approvals.wait": [[read], `GET /v1/approvals/${ids.approval}/wait?waitSeconds=1`, 404],
  "approvals.review": [[approve, payloads], `POST /v1/approvals/${ids.approval}/review`, 404, {}],
  "approvals.approve": [[approve], `POST /v1/approvals/${ids.approval}/approve`, 404, { confirmed }],
  "approvals.deny": [[approve], `POST /v1/approvals/${ids.approval}/deny`, 404, { confirmed }],
  "approvals.reopen": [[approve], `POST /v1/approvals/${ids.approval}/reopen`, 404, { confirmed }],
  "approvals.offer": [[approve], `POST /v1/approvals/${ids.approval}/offer`, 404, { confirmed, input: {} }],
  "approvals.cancel": [[approve], `POST /v1/approvals/${ids.approval}/cancel`, 404, {}],
  "approvals.summaries": [[approve, payloads], "POST /v1/approvals/summaries", 200, { approvalIds: [ids.approval] }],
  "entries.summaries": [[read], "POST /v1/entries/summaries", 200, { entryIds: [] }],
  "approvals.listStanding": [[read], "GET /v1/standing-approvals", 200],
  "approvals.revokeStanding": [[approve, operate], "POST /v1/standing-approvals/sta_1/revoke", 404, {}],
  "inbox.list": [[read], "GET /v1/inbox", 200],
  "inbox.get": [[read], `GET /v1/inbox/${ids.approval}`, 404],
  "activity.count": [[read], "GET /v1/activity?from=2020-01-01T00:00Z&to=2999-01-01T00:00Z&intervals=2", 200],
  "signIn.open": ["authenticated", "POST /v1/sign-in", 200],
  "signIn.close": ["authenticated", "POST /v1/sign-out", 204],
  "welcome.options": ["anonymous", "GET /v1/sign-in-options", 200],
  "welcome.startOpenId": ["anonymous", "POST /v1/openid-start", 404, {}],
  "welcome.finishOpenId": ["anonymous", "POST /v1/openid-finish", 404, { attempt: "a", response: "" }],
  "names.list": [[read], "POST /v1/names", 200, { userIds: ["owner"] }],
  "delegations.grant": [[delegate], "POST /v1/delegations", 201, { to: { type: "agent", id: "a" }, scopes: [] }],
  "delegations.list": [[read], "GET /v1/delegations", 200],
  "delegations.get": [[read], `GET /v1/delegations/${ids.delegation}`, 404],
  "delegations.revoke": [[delegate, operate], `POST /v1/delegations/${ids.delegation}/revoke`, 404, {}],
  "reversals.record": [[record], `POST /v1/entries/${ids.entry}/reversal`, 404, { outcome: "full" }],
  "reversals.get": [[read], `GET /v1/entries/${ids.entry}/reversal`, 404],
  "outcomes.unresolved": [[read], "GET /v1/unresolved-actions", 200],
  "outcomes.resolve": [
    [operate],
    `POST /v1/unresolved-actions/${ids.unresolved}/resolve`,
    404,
    { outcome: "happened", reason: "Seen.", confirmed }
  ],
  "envelopes.sessions": [[read], "GET /v1/sessions", 200],
  "envelopes.rebind": [[operate], "POST /v1/sessions/rebind", 409, { ...session, leaseGeneration: "2" }],
  "envelopes.clearBlock": [[operate], "POST /v1/sessions/clear-block", 409, session],
  "envelopes.fetch": ["session", "GET /v1/session/envelopes", 200],
  "envelopes.receive": ["session", "POST /v1/session/envelopes/1/receive", 404, generation],
  "envelopes.own": ["session", "GET /v1/session", 409],
  "envelopes.receiveWaiting": ["authenticated", "POST /v1/session/receive", 200, {}],
  "envelopes.open": [[control], "POST /v1/sessions", 200, { ...session, leaseGeneration: "7" }],
  "envelopes.correct": [[control], "POST /v1/sessions/correct", 201, { ...session, instruction: "Go on." }],
  "envelopes.issue": [[control], "POST /v1/envelopes", 201, { ...session, ...generation, body: "go" }],
  "tail.read": [[read], "GET /v1/tail", 200],
  "tail.checkpoint": [[read], "GET /v1/checkpoints/c", 200],
  "tail.advance": [[read], "PUT /v1/checkpoints/c", 400, { from: null, to: ids.cursor }],
  "proofs.checkpoint": [[read], "GET /v1/proofs/checkpoint", 503],
  "proofs.keys": [[read], "GET /v1/proofs/keys", 200],
  "proofs.bundle": [[read], `GET /v1/proofs/bundle?entryId=${ids.entry}`, 404],
  "proofs.evidence": [[read], "POST /v1/proofs/evidence", 503, {}],
  "reports.make": [[read], "POST /v1/reports", 200, {}],
  "proofs.consistency": [[read], "POST /v1/proofs/consistency", 400, { older: "nonsense" }],
  "exporters.list": [[operate], "GET /v1/exporters", 403],
  "exporters.pause": [[operate], "POST /v1/exporters/archive/pause", 403, {}],
  "exporters.resume": [[operate], "POST /v1/exporters/archive/resume", 403, {}],
  "exporters.retry": [[operate], "POST /v1/exporters/archive/retry", 403, {}],
  "status.get": [[operate], "GET /v1/status", 403],
  "jobs.list": [[operate], "GET /v1/jobs?status=waiting", 403],
  "jobs.retry": [[operate], "POST /v1/jobs/1/retry", 403, {}],
  "about.me": ["authenticated", "GET /v1/me", 200],
  "about.openapi": ["authenticated", "GET /v1/openapi.json", 200],
  "health.live": ["anonymous", "GET /v1/health/live", 200],
  "health.ready": ["anonymous", "GET /v1/health/ready", 200]
})

const without = (some: ReadonlyArray<string>) => everyScope.filter((scope) => !some.includes(scope))
const denied = (status: number, reason?: string) => ({
  status,
  body: { code: "AUTHORIZATION_DENIED", ...(reason && { reason }) }
})

const expectNothingOf = (ids: object, answer: unknown, name: string) => {
  for (const mark of [...Object.values(ids), '"organizationId":"default"', '"wire":"{']) {
    if (name !== "envelopes.issue" || !mark.includes("wire")) expect(JSON.stringify(answer), name).not.toContain(mark)
  }
}

it("holds every route to its token, scope, actor type and organization", async () => {
  const { as, staff, anonymous, ids, everything } = await furnish()
  const table = cases(ids)
  expect(Object.keys(table).sort()).toEqual(routes.map(({ name }) => name).sort())

  const revoked = await staff("gone")
  await revoked.revoke()
  const customer = await as("user:customer", { actorType: "customer", scopes: without([record, delegate]) })
  const bound = await as("user:bound", {
    actorType: "staff",
    scopes: without([record, delegate]),
    envelopeSession: session
  })
  const lacking = new Map()
  for (const [needed] of Object.values(table)) {
    const held = without(Array.isArray(needed) ? needed : [])
    if (!lacking.has(String(needed)))
      lacking.set(String(needed), await as("user:short", { actorType: "staff", scopes: held }))
  }
  // The same names as the owner and the session have, which must count for nothing.
  const foreigner = await staff("owner", "acme")
  const foreignWorker = await as("agent:worker", { envelopeSession: session }, "acme")
  const before = await everything()

  for (const [name, [needed, line, elsewhere, body]] of Object.entries(table)) {
    const { endpoint } = routes.find((each) => each.name === name)!
    expect(line).toMatch(new RegExp(`^${endpoint.method} ${endpoint.path.replace(/:\w+/g, "[^/]+")}(\\?|$)`))
    if (needed === "anonymous") {
      expect(await anonymous(line, body), name).toMatchObject({ status: elsewhere })
      continue
    }
    expect(await anonymous(line, body), name).toMatchObject(denied(401))
    expect(await revoked(line, body), name).toMatchObject(denied(401))
    if (Array.isArray(needed) || needed === "session") {
      expect(await lacking.get(String(needed))(line, body), name).toMatchObject(denied(403, "MissingScope"))
    }
    if ([read, approve, operate, control, payloads].some((scope) => needed.includes(scope))) {
      expect(await customer(line, body), name).toMatchObject(denied(403, "ActorTypeNotAllowed"))
      if (!needed.includes(read) && name !== "approvals.request")
        expect(await bound(line, body), name).toMatchObject(denied(403, "BoundToSession"))
    }
    const answer = await (needed === "session" ? foreignWorker : foreigner)(line, body)
    expect(answer.status, name).toBe(elsewhere)
    // A refusal may repeat the id that it was sent, and the ledger's record of that refusal too.
    const told = answer.body.data?.filter(({ event }) => event?._tag !== "Refused") ?? answer.body
    if (answer.status < 400) expectNothingOf({ ...ids, approval: '"id":"' + ids.approval }, told, name)
  }
  expect(await everything()).toEqual(before)
})

it("holds every served tool to the same, over HTTP and MCP", async () => {
  const { as, staff, anonymous, owner, ids } = await furnish()
  const table: Record<string, readonly [input: object, elsewhere: string]> = {
    send: [{ id: "m1" }, "ok"],
    purge: [{ id: "m1" }, "APPROVAL_REQUIRED"],
    hang: [{ id: "m1" }, "OUTCOME_UNKNOWN"],
    list_action_ledger_entries: [{ targetType: "booking" }, "ok"],
    get_action_ledger_entry: [{ id: ids.entry }, "NOT_FOUND"],
    get_action_target_timeline: [{ targetType: "booking", targetId: "b1" }, "ok"],
    list_action_approvals: [{}, "ok"],
    get_action_approval: [{ id: ids.approval }, "NOT_FOUND"],
    list_action_delegations: [{}, "ok"],
    get_action_delegation: [{ id: ids.delegation }, "NOT_FOUND"],
    request_action_approval: [{ tool: "purge", input: { id: "m1" } }, "ok"],
    approve_action_approval: [{ approvalId: ids.approval }, "NOT_FOUND"],
    deny_action_approval: [{ approvalId: ids.approval }, "NOT_FOUND"]
  }
  const served = (await owner("GET /v1/tools")).body.data
  expect(served.map(({ name }) => name).sort()).toEqual(Object.keys(table).sort())

  const revoked = await staff("gone")
  await revoked.revoke()
  const customer = await as("user:customer", { actorType: "customer", scopes: everyScope })
  const foreigner = await staff("owner", "acme")

  for (const { name, action } of served) {
    const [input, elsewhere] = table[name]!
    const lacking = await as("user:short", { actorType: "staff", scopes: without(action.scopes) })
    const params = { name, arguments: { ...input, _control: { confirmed } } }
    const overMcp = { jsonrpc: "2.0", id: 1, method: "tools/call", params }
    for (const request of [
      [`POST /v1/tools/${name}/calls`, { input, confirmed }],
      ["POST /mcp", overMcp, { accept: "application/json, text/event-stream" }]
    ] as const) {
      const said = async (caller) => JSON.stringify((await caller(...request)).body)
      expect(await anonymous(...request), name).toMatchObject(denied(401))
      expect(await revoked(...request), name).toMatchObject(denied(401))
      expect(await said(lacking), name).toContain("MissingScope")
      if (name.includes("_action_")) expect(await said(customer), name).toContain("ActorTypeNotAllowed")
      const answer = await said(foreigner)
      if (elsewhere === "ok") expect(answer, name).not.toMatch(/"code\\?":|isError\\?":true/)
      else expect(answer, name).toContain(elsewhere)
      if (elsewhere !== "NOT_FOUND") expectNothingOf(ids, answer, name)
    }
  }
  expect((await owner(`GET /v1/approvals/${ids.approval}`)).body.status).toBe("pending")
})

it("holds a request over REST to its caller's control session, and to the limit on pending requests", async () => {
  const { as, staff } = await serve({ serve: { pendingApprovals: 1 } })
  const ask = async (caller, id) => (await caller("POST /v1/approvals", { tool: "purge", input: { id } })).body
  const unopened = await as("agent:worker", { actorType: "staff", scopes: everyScope, envelopeSession: session })
  expect(await ask(unopened, "m1")).toMatchObject({ code: "SESSION_BLOCKED" })
  const maria = await staff()
  expect(await ask(maria, "m1")).toMatchObject({ status: "pending" })
  expect(await ask(maria, "m2")).toMatchObject({ reason: "TooManyPending" })
})

it("does not start with a route that states no terms, or that nothing holds to them", () => {
  const withRoute = (endpoint) => () => routesOf(HttpApi.make("api").add(HttpApiGroup.make("group").add(endpoint)))
  expect(withRoute(HttpApiEndpoint.get("bare", "/bare"))).toThrow("group.bare does not say who may use it")
  expect(withRoute(route("loose", "GET", "/loose", { access: "entries.list", summary: "" }))).toThrow("Nothing checks")
})
