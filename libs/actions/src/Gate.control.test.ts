import { DelegationService } from "@countersign/access"
import { EnvelopeIssuer, EnvelopeSession, serialize } from "@countersign/envelope"
import { Projections } from "@countersign/ledger"
import { EnvelopeLedger } from "@countersign/sessions"
import {
  agent,
  approve,
  call,
  createRefunds,
  entries,
  hold,
  query,
  refunded,
  refundTool,
  start,
  user
} from "@countersign/testing"
import { executeGuardedCommand } from "countersign"
import { Effect, Schema, Stream } from "effect"
import { expect, it } from "vitest"
import { defineTool } from "./Tool.js"

const key = { workerSession: "w1", task: "t1" }
const bound = agent("a1", { envelopeSession: key })
const input = { invoice: "i1", amount: 10 }

const tool = (name, action, handler) =>
  defineTool({
    name,
    description: "",
    input: Schema.Struct({}),
    action: { name, targetType: "thing", ...action },
    resolveTarget: () => Effect.succeed("x"),
    handler
  })
const peek = tool("peek", { kind: "read", ledger: "none", package: "reports" }, () => Effect.succeed("seen"))

const as = (context) => (effect) =>
  Effect.flatMap(EnvelopeLedger, (ledger) => Effect.provide(effect, ledger.stores(context)))
const open = EnvelopeSession.make({ ...key, secrets: "s", leaseGeneration: 1 })
const issuer = EnvelopeIssuer.make({ secret: "s", role: "coordinator", session: "desk" })
const options = { targetWorkerSession: "w1", targetTask: "t1", leaseGeneration: 1, body: "Keep to this." }

const controlled = async (...tools) => {
  const harness = await start({ tools: [peek, ...tools] })
  await harness.run(createRefunds)
  const [session, coordinator] = await harness.run(as(user("ops"))(Effect.all([open, issuer])))
  const correct = (more) => Effect.flatMap(coordinator.issue({ ...options, ...more }), session.receive)
  const confine = (...packageAllowlist) => correct({ scope: { exclusive: true, packageAllowlist, note: "private" } })
  return { ...harness, session, coordinator, confine, block: correct({ leaseGeneration: 2 }) }
}

it("refuses a blocked caller's mutations on the record, approved ones too, and lets it read", async () => {
  const { run, fail, session, block } = await controlled(refundTool({ approval: "required" }))
  await run(Effect.flatMap(hold(bound, "refund", input), approve))
  await run(block)
  expect(await fail(call(bound, "refund", input))).toMatchObject({ code: "SESSION_BLOCKED" })
  expect((await run(entries({ actionName: "invoice.refund" }))).at(-1).event.code).toBe("SESSION_BLOCKED")
  expect(await run(call(bound, peek, {}))).toMatchObject({ value: "seen" })
  expect(await run(refunded)).toEqual([])
  await run(session.clearBlock)
  await run(call(bound, "refund", input))
  expect(await run(refunded)).toEqual([10])
})

it("stops an executor whose session was blocked after the gate admitted the call", async () => {
  const before = { block: Effect.void }
  const guarded = tool("guarded", { enforcement: "handler" }, (_, { admitted }) =>
    Effect.zipRight(
      before.block,
      executeGuardedCommand({ admitted }, { lock: Effect.succeed(1), execute: () => Effect.die("It ran.") })
    )
  )
  const { fail, block } = await controlled(guarded)
  before.block = block
  expect((await fail(call(bound, guarded, {}))).code).toBe("SESSION_BLOCKED")
})

it.each([{}, { kind: "read", ledger: "none" }])(
  "stops a call (%j) whose delegation is revoked while its input is parsed",
  async (action) => {
    const revoke = () => harness.run(Effect.flatMap(DelegationService, (it) => it.revoke(user(), { delegationId })))
    const slow = defineTool({
      name: "slow",
      description: "",
      input: Schema.Struct({ id: Schema.String }).pipe(
        Schema.filterEffect(() => Effect.as(Effect.promise(revoke), true))
      ),
      action: { name: "slow", targetType: "thing", commandTargetField: "id", ...action },
      handler: () => Effect.die("It ran.")
    })
    const harness = await start({ tools: [slow] })
    const to = { type: "agent", id: "a1" }
    const { id: delegationId } = await harness.run(
      Effect.flatMap(DelegationService, (it) => it.grant(user(), { to, scopes: [] }))
    )
    expect(await harness.fail(call(agent("a1", { delegationId }), slow, { id: "1" }))).toMatchObject({
      reason: "DelegationRevoked"
    })
  }
)

it("confines a caller to the listed packages, grants nothing, and restrains no one else", async () => {
  const scoped = { ...refundTool({ package: "billing" }, { name: "credit" }), scopes: ["credit"] }
  const { run, fail, confine } = await controlled(
    refundTool({ package: "billing" }),
    refundTool({}, { name: "loose" }),
    scoped
  )
  await run(confine("billing"))
  await run(call(bound, "refund", input))
  expect(await fail(call(bound, "loose", input))).toMatchObject({ reason: "OutsideScope" })
  expect(await fail(call(bound, peek, {}))).toMatchObject({ reason: "OutsideScope" })
  expect(await fail(call(bound, "credit", input))).toMatchObject({ reason: "MissingScope" })
  await run(call(agent("a2"), "loose", input))
  expect(await run(refunded)).toEqual([10, 10])
})

it("fails closed for a session that was never opened, or is another organization's", async () => {
  const { fail } = await controlled(refundTool())
  for (const more of [{ envelopeSession: { ...key, task: "typo" } }, { organizationId: "acme" }]) {
    expect(await fail(call({ ...bound, ...more }, "refund", input))).toMatchObject({ code: "SESSION_BLOCKED" })
  }
})

it("gives a bound caller no way out: it cannot clear, rebind, issue or delegate", async () => {
  const { run, fail, block } = await controlled()
  await run(block)
  const [own, ownIssuer] = await run(as(bound)(Effect.all([open, issuer])))
  for (const escape of [own.clearBlock, own.rebind(2), ownIssuer.issue(options)]) {
    expect(await fail(escape)).toMatchObject({ reason: "UnauthorizedIssuer" })
  }
  const grant = Effect.flatMap(DelegationService, (s) => s.grant(bound, { to: { type: "agent", id: "b" }, scopes: [] }))
  expect(await fail(grant)).toMatchObject({ reason: "BoundToSession" })
})

it("keeps issued envelopes for their worker, in its own organization", async () => {
  const { run, session, coordinator } = await controlled()
  const fetch = (more) => run(Effect.flatMap(EnvelopeLedger, (ledger) => ledger.fetch({ ...key, ...more })))
  const issued = await run(Effect.replicateEffect(coordinator.issue(options), 2))
  expect((await fetch()).map(({ wire }) => wire)).toEqual(issued.map(serialize))
  expect(await fetch({ organizationId: "acme" })).toEqual([])
  await run(session.receiveJson(serialize(issued[0])))
  expect(await fetch()).toEqual([{ position: 2, wire: serialize(issued[1]) }])
  expect(await fetch({ after: 2 })).toEqual([])
})

it("records each change without its free text, junk at a bounded rate, and rebuilds the session", async () => {
  const { run, session, confine, block } = await controlled()
  await run(Effect.all([confine("billing"), block, session.rebind(2)]))
  await run(Effect.replicateEffect(session.receiveJson("private junk"), 45, { concurrency: 3 }))
  const trail = await run(entries({ targetId: "w1" }))
  const verbs = trail.map(({ actionName }) => actionName.replace("countersign.envelope.", ""))
  expect(verbs.slice(0, 6)).toEqual(["opened", "issued", "applied", "issued", "blocked", "rebound"])
  // The hour may turn during the test.
  expect(verbs.slice(6).length).toSatisfy((rejections) => rejections >= 20 && rejections <= 40)
  expect(JSON.stringify(trail)).not.toContain("private")

  await run(query("update countersign.envelope_sessions set scope = null"))
  const repaired = await run(Effect.flatMap(Projections, ({ rebuild }) => Stream.runCollect(rebuild)))
  expect([...repaired]).toMatchObject([{ projection: "envelope_sessions", problem: "changed" }])
  expect((await run(Effect.flatMap(EnvelopeLedger, (ledger) => ledger.sessions()))).data).toMatchObject([
    { ...key, state: "active", leaseGeneration: "2", scope: { packageAllowlist: ["billing"] } }
  ])
})
