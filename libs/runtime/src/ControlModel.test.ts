import { DelegationService } from "@countersign/access"
import { defineTool } from "@countersign/actions"
import { ApprovalService } from "@countersign/approvals"
import { executeGuardedCommand } from "@countersign/commands"
import { Projections } from "@countersign/ledger"
import { agent, call, describeOnServer, query, serverDatabase, sqlOn, start, user } from "@countersign/testing"
import { Effect, FastCheck as fc, Schema, Stream } from "effect"
import { expect, it } from "vitest"

const policies = [
  { version: "v1", quorum: 1, independent: false },
  { version: "v2", quorum: 2, independent: false },
  { version: "v3", quorum: 1, independent: true }
]

const toolsUnder = (policy) => {
  const tool = (name, action, handler) =>
    defineTool({
      name,
      description: "",
      input: Schema.Struct({ id: Schema.String }),
      action: { name, targetType: "thing", commandTargetField: "id", approval: "required", policy, ...action },
      handler
    })
  const effect = (name, by) => Effect.asVoid(query("insert into effects (what) values ($1)", [`${by}/${name}`]))
  return [
    tool("outside", { deadline: "1 hour" }, (_, { actor }) => effect("outside", actor.principalId)),
    tool("guarded", { enforcement: "handler" }, (_, { admitted, actor }) =>
      executeGuardedCommand(
        { admitted },
        {
          lock: query("select revision from thing for update"),
          execute: () => Effect.zipRight(touch, effect("guarded", actor.principalId))
        }
      )
    )
  ]
}

const touch = query("update thing set revision = revision + 1")

/** Decisions read the database's clock, so this one gets a clock that the test can move. */
const databaseWithClock = async () => {
  const databaseUrl = await serverDatabase()
  await sqlOn(
    databaseUrl,
    `create table effects (n serial, what text);
     create table thing as select 0 as revision;
     create table skipped as select 0 as hours;
     create function public.clock_timestamp() returns timestamptz language sql
       return pg_catalog.clock_timestamp() + (select hours from skipped) * interval '1 hour';
     create function public.statement_timestamp() returns timestamptz language sql stable
       return pg_catalog.statement_timestamp() + (select hours from skipped) * interval '1 hour';
     alter database ${new URL(databaseUrl).pathname.slice(1)} set search_path = public, pg_catalog`
  )
  return { databaseUrl }
}

const command = fc.record({ by: fc.constantFrom("delegate", "loner"), tool: fc.constantFrom("outside", "guarded") })
const step = (weight, op, fields = {}) => ({ weight, arbitrary: fc.record({ op: fc.constant(op), ...fields }) })
const steps = fc.oneof(
  step(14, "call", { command, key: fc.constantFrom("none", "fresh", "retry"), copies: fc.constantFrom(1, 1, 3) }),
  step(16, "approve", { command, by: fc.constantFrom("root", "u1", "u2") }),
  step(1, "deny", { command, by: fc.constantFrom("root", "u1") }),
  step(2, "skip"),
  step(1, "expire", { command }),
  step(1, "delegation"),
  step(1, "deploy", { policy: fc.nat(policies.length - 1) }),
  step(1, "touch")
)

/** What the documentation promises, with none of the implementation's streams, ids or fingerprints. */
class Model {
  hours = 0
  policy = 0
  revision = 0
  grants = 1
  revoked = false
  requests = new Map()
  /** For each key that has run, the grant that it ran under. */
  keys = new Map()
  effects = []

  live = (name) => (this.requests.get(name)?.until > this.hours ? this.requests.get(name) : undefined)

  call({ by, tool }, key) {
    const name = `${by}/${tool}`
    const grant = by === "delegate" ? this.grants : 0
    if (grant && this.revoked) return "AUTHORIZATION_DENIED"
    if (this.keys.has(key)) return this.keys.get(key) === grant ? "replayed" : "IDEMPOTENCY_CONFLICT"
    const terms = [this.policy, grant, tool === "guarded" && this.revision].join()
    const request = this.live(name)
    if (request?.status === "denied") return "APPROVAL_DENIED"
    if (request?.terms !== terms || request.status === "used") {
      this.requests.set(name, {
        terms,
        policy: this.policy,
        status: "pending",
        votes: new Set(),
        until: this.hours + 24
      })
    }
    if (this.live(name).status === "pending") return "APPROVAL_REQUIRED"
    request.status = "used"
    this.effects.push(name)
    if (key) this.keys.set(key, grant)
    if (tool === "guarded") this.revision++
    return "ran"
  }

  vote({ by: requester, tool }, by, op) {
    const request = this.live(`${requester}/${tool}`)
    if (request?.status !== "pending" || request.policy !== this.policy) return
    const { quorum, independent } = policies[this.policy]
    if (independent && requester === "delegate" && by === "root") return
    if (op === "deny") request.status = "denied"
    else if (request.votes.add(by).size >= quorum) request.status = "approved"
  }
}

const grantChain = Effect.gen(function* () {
  const delegations = yield* DelegationService
  const parent = yield* delegations.grant(user("root"), {
    to: { type: "agent", id: "lead" },
    scopes: [],
    lifetime: "366 days",
    budget: 1000
  })
  const child = yield* delegations.grant(agent("lead", { delegationId: parent.id }), {
    to: { type: "agent", id: "delegate" },
    scopes: [],
    lifetime: "365 days"
  })
  return { parent: parent.id, child: child.id }
})

describeOnServer("random histories", () => {
  it.each([1, 2])("follow the model, with seed %i", async (seed) => {
    const database = await databaseWithClock()
    const model = new Model()
    const approvalIds = new Map()
    const lastKeys = new Map()
    const seen = new Set()
    let system = await start({ tools: toolsUnder(policies[0]) }, database)
    let chain = await system.run(grantChain)

    for (const [at, next] of fc.sample(steps, { seed, numRuns: 260 }).entries()) {
      const name = `${next.command?.by}/${next.command?.tool}`
      const approvalId = approvalIds.get(name)
      const approvals = await system.run(ApprovalService)
      if (next.op === "call") {
        if (next.key === "fresh") lastKeys.set(name, `key${at}`)
        const idempotencyKey = next.key === "none" ? undefined : lastKeys.get(name)
        const context = agent(next.command.by, { delegationId: next.command.by === "delegate" ? chain.child : null })
        const attempt = Effect.match(call(context, next.command.tool, { id: "t" }, { idempotencyKey }), {
          onSuccess: ({ replayed }) => (replayed ? "replayed" : "ran"),
          onFailure: (error) => {
            if (error.code === "APPROVAL_REQUIRED") approvalIds.set(name, error.approvalId)
            return error.code === "IN_PROGRESS" ? "replayed" : error.code
          }
        })
        const actual = await system.run(Effect.replicateEffect(attempt, next.copies, { concurrency: "unbounded" }))
        const expected = actual.map(() => model.call(next.command, idempotencyKey))
        expect(actual.toSorted(), `step ${at}`).toEqual(expected.toSorted())
        actual.forEach((outcome) => seen.add(outcome))
      } else if (next.op === "skip") {
        await system.run(query("update skipped set hours = $1", [(model.hours += 13)]))
        await system.run(query("select setval('countersign.floor', countersign.to_micros(clock_timestamp()))"))
      } else if (next.op === "touch") {
        model.revision++
        await system.run(touch)
      } else if (next.op === "deploy") {
        await system.stop()
        system = await start({ tools: toolsUnder(policies[(model.policy = next.policy)]) }, database)
      } else if (next.op === "delegation") {
        model.revoked = !model.revoked
        if (model.revoked) {
          await system.run(Effect.flatMap(DelegationService, (s) => s.revoke(user(), { delegationId: chain.parent })))
        } else {
          model.grants++
          chain = await system.run(grantChain)
        }
      } else if (approvalId !== undefined && next.op === "expire") {
        await system.run(approvals.expire(approvalId))
      } else if (approvalId !== undefined) {
        model.vote(next.command, next.by, next.op)
        const vote = approvals[next.op](user(next.by), { approvalId, confirmed: true })
        await system.run(Effect.catchTag(vote, "AuthorizationDenied", () => Effect.void))
      }
    }

    const effects = await system.run(query("select what from effects order by n"))
    expect(effects.map(({ what }) => what)).toEqual(model.effects)
    expect([...seen]).toEqual(expect.arrayContaining(["ran", "replayed", "APPROVAL_REQUIRED", "AUTHORIZATION_DENIED"]))
    expect([...(await system.run(Effect.flatMap(Projections, ({ check }) => Stream.runCollect(check))))]).toEqual([])
  })
})
