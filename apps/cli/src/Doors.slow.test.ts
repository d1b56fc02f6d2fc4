// Every staff operation, through every door that has it, for every kind of caller.
import { operations } from "@countersign/access"
import { expect, it } from "vitest"
import { type Case, callers, openDoors, session } from "./doors.fixture.js"

const confirmed = true
const yes = "--yes"

/** What each kind of caller gets where the operation is for staff, and its target is in the default organization. */
const usual = {
  staff: "ok",
  software: "ok",
  unscoped: "MissingScope",
  requester: "MissingScope",
  customer: "ActorTypeNotAllowed",
  bound: "BoundToSession",
  foreigner: "NOT_FOUND",
  lapsed: "DelegationRevoked",
  trustedPerson: "ok",
  trustedSoftware: "ok"
}
const personal = { software: "NotAUser", trustedSoftware: "NotAUser" }
const untargeted = { foreigner: "ok" }

const decision = (verb: string, given: Case["given"]): Case => ({
  given,
  answers: personal,
  library: (ledger, context, approvalId) => ledger.approvals[verb](context, { approvalId, confirmed }),
  rest: (id) => [`POST /v1/approvals/${id}/${verb}`, { confirmed }],
  tool: verb === "reopen" ? undefined : (approvalId) => [`${verb}_action_approval`, { approvalId }],
  cli: (id) => ["approvals", verb, id, yes]
})

const asked = (id: string) => ({ tool: "purge", input: { id } })

const changed = (id: string) => ({ id: `in place of ${id}` })

const approvals: Record<string, Case> = {
  "approvals.approve": decision("approve", "pending"),
  "approvals.deny": decision("deny", "pending"),
  "approvals.reopen": decision("reopen", "denied"),
  "approvals.request": {
    given: "name",
    answers: { ...untargeted, bound: "ok" },
    library: (ledger, context, id) => ledger.approvals.request(context, asked(id)),
    rest: (id) => ["POST /v1/approvals", asked(id)],
    tool: (id) => ["request_action_approval", asked(id)]
  },
  "approvals.offer": {
    given: "pending",
    answers: personal,
    library: (ledger, context, approvalId) =>
      ledger.approvals.offer(context, { approvalId, input: changed(approvalId), confirmed }),
    rest: (id) => [`POST /v1/approvals/${id}/offer`, { input: changed(id), confirmed }]
  },
  "approvals.cancel": {
    given: "pending",
    answers: { requester: "ok", software: "NotRequester", trustedSoftware: "NotRequester" },
    library: (ledger, context, approvalId) => ledger.approvals.cancel(context, { approvalId }),
    rest: (id) => [`POST /v1/approvals/${id}/cancel`, {}],
    cli: (id) => ["approvals", "cancel", id]
  },
  "approvals.summaries": {
    given: "pending",
    answers: untargeted,
    library: (ledger, context, id) => ledger.approvals.summaries(context, { approvalIds: [id] }),
    rest: (id) => ["POST /v1/approvals/summaries", { approvalIds: [id] }]
  },
  "entries.summaries": {
    given: "name",
    answers: { ...untargeted, bound: "ok" },
    library: (ledger, context) => ledger.summaries(context, { entryIds: [] }),
    rest: () => ["POST /v1/entries/summaries", { entryIds: [] }]
  },
  "standing.revoke": {
    given: "standing",
    answers: { requester: "ok", software: "NotRequester", trustedSoftware: "NotRequester" },
    library: (ledger, context, standingId) => ledger.approvals.revokeStanding(context, { standingId }),
    rest: (id) => [`POST /v1/standing-approvals/${id}/revoke`, {}],
    cli: (id) => ["approvals", "revoke", id]
  },
  "approvals.review": {
    given: "pending",
    answers: { trustedSoftware: "NotAUser" },
    library: (ledger, context, approvalId) => ledger.approvals.review(context, { approvalId }),
    rest: (id) => [`POST /v1/approvals/${id}/review`, {}]
  }
}

const withStanding: Record<string, Case> = {
  "approvals.approve": {
    given: "pending",
    answers: personal,
    library: (ledger, context, approvalId) =>
      ledger.approvals.approve(context, { approvalId, confirmed, standing: { for: "1 hour", uses: 3 } }),
    rest: (id) => [`POST /v1/approvals/${id}/approve`, { confirmed, standing: { forSeconds: 3600, uses: 3 } }],
    cli: (id) => ["approvals", "approve", id, "--for", "1h", "--uses", "3", yes]
  }
}

const grant = { to: { type: "agent", id: "clerk" }, scopes: [] }
const resolution = { outcome: "happened", reason: "Seen.", confirmed }
const generation = (leaseGeneration: number) => ({ ...session, leaseGeneration: String(leaseGeneration) })
const forWorker = (workerSession: string) => ["--worker", workerSession, "--task", session.task]
const neverOpened = { foreigner: "MissingBinding" }
const everyOrganization = { foreigner: "OutsideScope" }

const onSubject = (verb: string, given: Case["given"], more: object, answers = untargeted): Case => ({
  given,
  answers,
  library: (ledger, context, id) => ledger.payloads[verb](context, { subject: `person:${id}`, ...more })
})

const exporter = (verb: string, given: Case["given"]): Case => ({
  given,
  answers: everyOrganization,
  library: (ledger, context, name) => ledger.exporters[verb](context, { name }),
  rest: (name) => [`POST /v1/exporters/${name}/${verb}`, {}],
  cli: (name) => ["exporters", verb, name]
})

const others: Record<string, Case> = {
  "entries.record": {
    answers: { ...untargeted, customer: "ok", bound: "ok" },
    rest: () => ["POST /v1/entries", { actionName: "booking.update", targetType: "booking", targetId: "b1" }]
  },
  "delegations.grant": {
    answers: { ...untargeted, customer: "ok" },
    library: (ledger, context) => ledger.delegations.grant(context, grant),
    rest: () => ["POST /v1/delegations", grant],
    cli: () => ["delegations", "grant", "--to", "agent:clerk"]
  },
  "delegations.revoke": {
    given: "delegation",
    answers: {
      software: "NotOnChain",
      customer: "NotOnChain",
      bound: "NotOnChain",
      trustedSoftware: "NotOnChain"
    },
    library: (ledger, context, delegationId) => ledger.delegations.revoke(context, { delegationId }),
    rest: (id) => [`POST /v1/delegations/${id}/revoke`, {}],
    cli: (id) => ["delegations", "revoke", id]
  },
  "outcomes.resolve": {
    given: "unresolved",
    answers: personal,
    library: (ledger, context, entryId) => ledger.outcomes.resolve(context, { entryId, ...resolution }),
    rest: (id) => [`POST /v1/unresolved-actions/${id}/resolve`, resolution],
    cli: (id) => ["actions", "resolve", id, "--outcome", "happened", "--reason", "Seen.", yes]
  },
  "reversals.record": {
    given: "entry",
    holding: ["action-ledger:operate"],
    library: (ledger, context, entryId) => ledger.reversals.record(context, { entryId, outcome: "full" }),
    rest: (id) => [`POST /v1/entries/${id}/reversal`, { outcome: "full" }],
    cli: (id) => ["reversals", "record", id, "--outcome", "full", yes]
  },
  "reports.make": {
    answers: { ...untargeted, bound: "ok" },
    rest: () => ["POST /v1/reports", { targetId: "none" }],
    cli: () => ["report", "--target-id", "none"]
  },
  "proofs.evidence": {
    given: "checkpoint",
    answers: { ...untargeted, bound: "ok" },
    rest: () => ["POST /v1/proofs/evidence", { targetId: "none", to: "2020-01-01T00:00Z" }],
    cli: () => ["proof", "period", "--target-id", "none", "--to", "2020-01-01"]
  },
  "payloads.read": {
    given: "entry",
    holding: ["action-ledger:payloads"],
    library: (ledger, context, entryId) => ledger.payloads.read(context, { entryId, reasonCode: "audit" }),
    rest: (id) => [`POST /v1/entries/${id}/payloads/read`, { reasonCode: "audit" }],
    cli: (id) => ["payloads", "show", id, "--reason-code", "audit"]
  },
  "payloads.redact": {
    given: "entry",
    library: (ledger, context, entryId) => ledger.payloads.redact(context, { entryId, redact: "shred" }),
    cli: (id) => ["payloads", "redact", id, "--shred", yes]
  },
  "payloads.erase": { ...onSubject("erase", "name", {}), cli: (id) => ["erase", `person:${id}`, yes] },
  "payloads.hold": {
    ...onSubject("hold", "name", { reason: "case" }),
    cli: (id) => ["payloads", "hold", `person:${id}`, "--reason", "case"]
  },
  "payloads.release": {
    ...onSubject("release", "held", { reason: "closed" }, { foreigner: "NOT_FOUND" }),
    cli: (id) => ["payloads", "release", `person:${id}`, "--reason", "closed"]
  },
  "payloads.rotateKey": {
    answers: everyOrganization,
    library: (ledger, context) => ledger.payloads.rotateKey(context),
    cli: () => ["payloads", "rotate-key"]
  },
  "payloads.keyFingerprints": {
    answers: everyOrganization,
    library: (ledger, context) => ledger.payloads.keyFingerprints(context),
    cli: () => ["payloads", "key-fingerprints"]
  },
  "tokens.create": {
    answers: {
      staff: "MissingScope",
      software: "MissingScope",
      customer: "MissingScope",
      bound: "MissingScope",
      foreigner: "MissingScope"
    },
    library: (ledger, context) => ledger.tokens.create(context, { principal: grant.to }),
    cli: () => ["tokens", "create", "--for", "agent:clerk"]
  },
  "tokens.revoke": {
    given: "token",
    library: (ledger, context, tokenId) => ledger.tokens.revoke(context, { tokenId }),
    cli: (id) => ["tokens", "revoke", id]
  },
  "jobs.retry": {
    given: "job",
    answers: everyOrganization,
    library: (ledger, context, jobId) => ledger.jobs.retry(context, { jobId }),
    rest: (id) => [`POST /v1/jobs/${id}/retry`, {}],
    cli: (id) => ["jobs", "retry", id]
  },
  "exporters.pause": exporter("pause", "exporter"),
  "exporters.resume": exporter("resume", "paused"),
  "exporters.retry": exporter("retry", "failing"),
  "exporters.reset": {
    given: "exporter",
    answers: everyOrganization,
    library: (ledger, context, name) => ledger.exporters.reset(context, { name, to: "start" }),
    cli: (name) => ["exporters", "reset", name, "--to", "start", yes]
  },
  "sessions.open": {
    given: "name",
    answers: untargeted,
    library: (ledger, context, workerSession) =>
      ledger.envelopes.openSession(context, { ...session, workerSession, leaseGeneration: 1, secrets: "s" }),
    rest: (workerSession) => ["POST /v1/sessions", { ...generation(1), workerSession }],
    cli: (worker) => ["envelope", "open", ...forWorker(worker)]
  },
  "sessions.correct": {
    given: "blocked",
    library: (ledger, context, workerSession) =>
      ledger.envelopes.correct(context, { ...session, workerSession, stopped: true }),
    rest: (workerSession) => ["POST /v1/sessions/correct", { ...session, workerSession, stopped: true }],
    cli: (worker) => ["envelope", "stop", ...forWorker(worker)]
  },
  "sessions.issue": {
    answers: untargeted,
    library: async (ledger, context) => {
      const issuer = await ledger.envelopes.issuer(context, { secret: "s", role: "coordinator", session: "desk" })
      const target = { targetWorkerSession: session.workerSession, targetTask: session.task }
      return issuer.issue({ ...target, leaseGeneration: 1, body: "Stop." })
    },
    rest: () => ["POST /v1/envelopes", { ...generation(1), body: "Stop." }],
    cli: () => ["envelope", "issue", ...forWorker(session.workerSession), "--generation", "1", "--body", "Stop."]
  },
  "sessions.rebind": {
    given: "blocked",
    answers: neverOpened,
    library: (ledger, context, workerSession) => ledger.envelopes.rebind(context, { ...session, workerSession }, 5),
    rest: (workerSession) => ["POST /v1/sessions/rebind", { ...generation(5), workerSession }],
    cli: (worker) => ["envelope", "rebind", ...forWorker(worker), "--generation", "5"]
  },
  "sessions.clearBlock": {
    given: "blocked",
    answers: neverOpened,
    library: (ledger, context, workerSession) => ledger.envelopes.clearBlock(context, { ...session, workerSession }),
    rest: (workerSession) => ["POST /v1/sessions/clear-block", { ...session, workerSession }],
    cli: (worker) => ["envelope", "clear-block", ...forWorker(worker)]
  }
}

/** A read is one check and then a query in the caller's organization, so the check is what a host is tested on. */
const read = (operation: string, path: string | null, more: Partial<Case> = {}): [string, Case] => [
  operation,
  {
    library: (ledger, context) => ledger.access.authorize(context, operation),
    rest: path === null ? undefined : (id) => [`GET /v1${path.replace("ID", id)}`],
    ...more,
    enforcedOnly: true,
    answers: { ...untargeted, bound: "ok", ...more.answers }
  }
]

const inOrganization = (operation: string, get: (ledger, id: string, options) => unknown): Partial<Case> => ({
  answers: { foreigner: "NOT_FOUND" },
  library: async (ledger, context, id) => get(ledger, id, await ledger.access.authorize(context, operation))
})
const forOperators = { bound: "BoundToSession" }
const target = { targetType: "mail", targetId: "m1" }

const reading: Record<string, Case> = Object.fromEntries([
  read("entries.list", "/entries?limit=1", { tool: () => ["list_action_ledger_entries", { limit: 1 }] }),
  read("entries.get", "/entries/ID", {
    given: "entry",
    ...inOrganization("entries.get", (ledger, id, options) => ledger.get(id, options)),
    tool: (id) => ["get_action_ledger_entry", { id }]
  }),
  read("entries.timeline", "/timeline?targetType=mail&targetId=m1", {
    tool: () => ["get_action_target_timeline", target]
  }),
  read("entries.search", "/entries/search?text=mail"),
  read("entries.explain", "/entries/ID/explanation", {
    given: "entry",
    ...inOrganization("entries.explain", (ledger, id, options) => ledger.explain(id, options))
  }),
  read("entries.count", "/activity?from=2020-01-01T00:00Z&to=2020-01-02T00:00Z&intervals=1"),
  read("entries.tail", "/tail?limit=1"),
  read("checkpoints.use", "/checkpoints/c"),
  [
    "approvals.get",
    {
      given: "pending",
      answers: { requester: "ok", bound: "ok" },
      library: (ledger, context, id) => ledger.approvals.getAs(context, id),
      rest: (id) => [`GET /v1/approvals/${id}`],
      tool: (id) => ["get_action_approval", { id }]
    }
  ],
  [
    "commands.get",
    {
      given: "command",
      answers: { requester: "ok", bound: "ok" },
      rest: (key) => [`GET /v1/commands?idempotencyKey=${key}`]
    }
  ],
  read("approvals.list", "/approvals?limit=1", { tool: () => ["list_action_approvals", { limit: 1 }] }),
  read("standing.list", "/standing-approvals"),
  read("delegations.list", "/delegations", { tool: () => ["list_action_delegations", {}] }),
  read("delegations.get", "/delegations/ID", {
    given: "delegation",
    ...inOrganization("delegations.get", (ledger, id, options) => ledger.delegations.get(id, options)),
    tool: (id) => ["get_action_delegation", { id }]
  }),
  read("reversals.get", "/entries/ID/reversal", {
    given: "entry",
    ...inOrganization("reversals.get", (ledger, id, options) => ledger.reversals.get(id, options))
  }),
  read("outcomes.list", "/unresolved-actions"),
  read("sessions.list", "/sessions"),
  read("proofs.get", null),
  read("names.list", null, { rest: () => ["POST /v1/names", { userIds: ["maria"] }] }),
  read("payloads.holds", null, { answers: forOperators }),
  read("tokens.list", null, { answers: forOperators }),
  read("status.get", "/status", { answers: { ...forOperators, ...everyOrganization } }),
  read("jobs.list", "/jobs", { answers: { ...forOperators, ...everyOrganization } }),
  read("exporters.list", "/exporters", { answers: { ...forOperators, ...everyOrganization } })
])

it("has a case for every operation", () => {
  expect(Object.keys({ ...approvals, ...others, ...reading }).sort()).toEqual(Object.keys(operations).sort())
})

it.each([
  ["an operation on an approval", approvals],
  ["a vote for a standing approval", withStanding],
  ["any other change", others],
  ["a read", reading]
])("gives %s the same answer and the same entries at every door", async (_, cases) => {
  const { send } = await openDoors()
  for (const [operation, each] of Object.entries(cases)) {
    for (const caller of Object.keys(callers)) {
      const answer = { ...usual, ...each.answers }[caller]
      const outcomes = await send(each, caller)
      for (const { door, ...outcome } of outcomes) {
        const label = `${operation} by ${caller} through ${door}`
        expect.soft(outcome.answer, label).toBe(answer)
        // The one difference: a staff tool is also a tool call, and the gate turns down an ended delegation by itself.
        const refusedByGate = caller === "lapsed" && door.startsWith("tool")
        if (!refusedByGate) expect.soft(outcome.entries, label).toEqual(outcomes[0].entries)
        // A read that finds nothing has not been refused.
        const refused = answer !== "ok" && !(answer === "NOT_FOUND" && cases === reading)
        if (!refused) continue
        const said = outcome.entries.map(({ status, event }) => [status, event._tag, event.reason ?? event.code])
        expect.soft(said, label).toEqual([["denied", "Refused", answer]])
      }
    }
  }
})
