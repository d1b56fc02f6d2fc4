import { agent, call, createRefunds, describeOnServer, entries, hold, refunded } from "@countersign/testing"
import { approve, refundTool, start, user } from "@countersign/testing"
import { Effect, Either } from "effect"
import { expect, it } from "vitest"
import { DelegationService } from "./DelegationService.js"

const boss = user("boss", { scopes: ["refund", "read"] })
const under = (delegation, more = {}) => agent(delegation.childPrincipalId, { delegationId: delegation.id, ...more })
const wish = (id, more = {}) => ({ to: { type: "agent", id }, scopes: ["refund"], ...more })
const input = { invoice: "i1", amount: 10 }
const refund = (context, idempotencyKey = undefined) => call(context, "refund", input, { idempotencyKey })

const firm = async (action = {}, options = {}) => {
  const harness = await start({ tools: [{ ...refundTool(action, options), scopes: ["refund"] }] })
  await harness.run(createRefunds)
  const delegations = await harness.run(DelegationService)
  const grant = (from, id, more = {}) => harness.run(delegations.grant(from, wish(id, more)))
  return { ...harness, delegations, grant }
}

it("lends scopes down a chain, and puts the delegation and the delegator on every entry", async () => {
  const { run, fail, delegations, grant } = await firm()
  const parent = await grant(boss, "a1", { source: "chat" })
  const child = await grant(under(parent), "a2")
  expect(child).toMatchObject({ rootPrincipalId: "boss", parentPrincipalId: "a1", ancestorIds: [parent.id] })
  expect(await run(delegations.chain(child.id))).toEqual([parent, child])

  await run(refund(under(child)))
  const author = { principalId: "a2", delegationId: child.id, delegatedByPrincipalId: "a1" }
  expect(await run(entries({ actionName: "invoice.refund" }))).toMatchObject([author, author])
  expect(await run(entries({ targetId: child.id }))).toMatchObject([
    { id: child.grantedActionId, delegationId: parent.id, causationActionId: parent.grantedActionId }
  ])

  const reader = await grant(boss, "a3", { scopes: ["read"] })
  for (const context of [agent("a2"), under(child, { scopes: [] }), under(reader, { scopes: ["refund"] })]) {
    expect(await fail(refund(context))).toMatchObject({ reason: "MissingScope" })
  }
})

it("never gives a child more scope, time or budget than its parent has left", async () => {
  const { run, fail, delegations, grant } = await firm()
  expect(await fail(delegations.grant(boss, wish("a1", { scopes: ["admin"] })))).toMatchObject({
    reason: "ExceedsParent"
  })
  const parent = await grant(boss, "a1", { lifetime: "1 hour", budget: 3 })
  await run(refund(under(parent)))
  const grantor = under(parent, { scopes: ["refund", "read"] })
  for (const more of [{ scopes: ["read"] }, { lifetime: "61 minutes" }, { budget: 3 }]) {
    expect(await fail(delegations.grant(grantor, wish("a2", more)))).toMatchObject({ reason: "ExceedsParent" })
  }
  expect(await grant(grantor, "a2")).toMatchObject({ expiresAt: parent.expiresAt, budget: 2 })
})

it("refuses a circle, a chain that is too long, and nonsense", async () => {
  const { fail, delegations, grant } = await firm()
  let last = await grant(boss, "a1")
  for (const [field, more] of [
    ["to", { to: { type: "user", id: "boss" } }],
    ["to", { to: { type: "agent", id: "a1" } }],
    ["budget", { budget: 0 }],
    ["lifetime", { lifetime: "2 fortnights" }]
  ]) {
    expect(await fail(delegations.grant(under(last), wish("a2", more)))).toMatchObject({ field })
  }
  for (const n of [2, 3, 4, 5, 6, 7, 8]) last = await grant(under(last), `a${n}`)
  expect((await fail(delegations.grant(under(last), wish("a9")))).message).toContain("limited to 8")
})

it("stops every descendant of a revoked delegation, in any process, approved or not", async () => {
  const { run, fail, database, delegations, grant } = await firm({ approval: "required" })
  const root = await grant(boss, "a1")
  const middle = await grant(under(root), "a2")
  const leaf = await grant(under(middle), "a3")
  await run(Effect.flatMap(hold(under(leaf), "refund", input), approve))

  const operator = await start({}, database)
  const revoke = (by) => Effect.flatMap(DelegationService, (each) => each.revoke(by, { delegationId: middle.id }))
  for (const outsider of [agent("stranger"), under(leaf)]) {
    expect(await operator.fail(revoke(outsider))).toMatchObject({ reason: "NotOnChain" })
  }
  expect(await operator.run(revoke(agent("a1")))).toEqual(await operator.run(revoke(user())))
  expect(await run(entries({ actionName: "countersign.delegation.revoked" }))).toHaveLength(1)

  for (const attempt of [refund(under(leaf)), refund(under(middle)), delegations.grant(under(leaf), wish("a4"))]) {
    expect(await fail(attempt)).toMatchObject({ reason: "DelegationRevoked" })
  }
  expect((await run(delegations.chain(leaf.id))).map(({ status }) => status)).toEqual(["active", "revoked", "revoked"])
  expect(await run(refunded)).toEqual([])
})

it("serves only its own principal in its own organization", async () => {
  const { run, fail, delegations, grant } = await firm()
  const delegation = await grant(boss, "a1")
  const delegationId = delegation.id
  const acme = { organizationId: "acme" }
  for (const [context, reason] of [
    [agent("a2", { delegationId }), "NotDelegate"],
    [user("a1", { delegationId }), "NotDelegate"],
    [under(delegation, acme), "DelegationNotFound"],
    [agent("a1", { delegationId: "made-up", scopes: ["refund"] }), "DelegationNotFound"]
  ]) {
    expect(await fail(refund(context))).toMatchObject({ reason })
  }
  expect(await run(entries({ status: "denied" }))).toMatchObject(Array(3).fill({ delegationId: null }))
  for (const attempt of [
    delegations.get(delegationId, acme),
    delegations.chain(delegationId, acme),
    delegations.revoke(user("boss", acme), { delegationId })
  ]) {
    expect(await fail(attempt)).toMatchObject({ code: "NOT_FOUND" })
  }
  expect([(await run(delegations.list(acme))).data, await run(refunded)]).toEqual([[], []])
})

it("still replays the call that spent the last use", async () => {
  const { run, fail, delegations, grant } = await firm()
  const delegation = await grant(boss, "a1", { budget: 1 })
  const first = await run(refund(under(delegation), "k"))
  expect(await run(refund(under(delegation), "k"))).toEqual({ ...first, replayed: true })
  for (const attempt of [refund(under(delegation), "k2"), delegations.grant(under(delegation), wish("a2"))]) {
    expect(await fail(attempt)).toMatchObject({ reason: "DelegationExhausted" })
  }
  expect(await run(delegations.get(delegation.id))).toMatchObject({ used: 1, status: "exhausted" })
})

it("spends nothing on a call that is held or rolled back", async () => {
  const { run, fail, delegations, grant } = await firm(
    { approval: "required", effect: "database" },
    { after: Effect.fail("no") }
  )
  const delegation = await grant(boss, "a1", { budget: 1 })
  await run(Effect.flatMap(hold(under(delegation), "refund", input), approve))
  expect(await fail(refund(under(delegation)))).toMatchObject({ code: "TOOL_FAILED" })
  expect(await run(delegations.get(delegation.id))).toMatchObject({ used: 0, status: "active" })
})

it("expires by the clock, and lists by the status of the whole chain", async () => {
  const { run, fail, delegations, grant } = await firm()
  const expired = await grant(boss, "e", { lifetime: "1 millis" })
  const active = await grant(user("other"), "a", { scopes: [], source: "chat" })
  const [revoked, spent] = [await grant(boss, "r"), await grant(boss, "s", { budget: 1 })]
  const [orphan, starved] = [await grant(under(revoked), "r2"), await grant(under(spent), "s2")]
  await run(Effect.zipRight(delegations.revoke(boss, { delegationId: revoked.id }), refund(under(spent))))
  expect(await fail(refund(under(expired)))).toMatchObject({ reason: "DelegationExpired" })

  for (const [filter, expected] of [
    [{ status: "active" }, [active]],
    [{ status: "expired" }, [expired]],
    [{ status: "revoked" }, [revoked, orphan]],
    [{ status: "exhausted" }, [spent, starved]],
    [{ source: "chat" }, [active]],
    [{ rootPrincipalId: "boss", parentPrincipalType: "agent" }, [orphan, starved]],
    [{ childPrincipalId: "r2" }, [orphan]],
    [{ text: starved.id.slice(0, 16).toUpperCase() }, [starved]],
    [{ text: " Agent:R  user:boss " }, [revoked, orphan]],
    [{ text: "cha" }, [active]],
    [{ text: "%" }, []]
  ]) {
    expect((await run(delegations.list({ ...filter, order: "asc" }))).data).toEqual(
      await run(Effect.forEach(expected, ({ id }) => delegations.get(id)))
    )
  }
  // Its parent has spent what it was given.
  expect(await run(delegations.get(starved.id))).toMatchObject({ budget: 1, used: 0, usesLeft: 0 })
  expect([starved.usesLeft, active.usesLeft]).toEqual([1, null])
  const first = await run(delegations.list({ limit: 4 }))
  const second = await run(delegations.list({ limit: 4, cursor: first.nextCursor }))
  expect([...first.data, ...second.data]).toEqual((await run(delegations.list())).data)
  expect([second.data.length, second.nextCursor]).toEqual([2, null])
})

describeOnServer("calls that race", () => {
  it.each(["external", "database"])("keep siblings within their parent's budget, for an %s effect", async (effect) => {
    const { run, delegations, grant } = await firm({ effect })
    const parent = await grant(boss, "a1", { budget: 5 })
    const siblings = [await grant(under(parent), "a2", { budget: 4 }), await grant(under(parent), "a3", { budget: 4 })]
    const calls = Array.from({ length: 16 }, (_, n) => Effect.either(refund(under(siblings[n % 2]))))
    const outcomes = await run(Effect.all(calls, { concurrency: 16 }))
    expect(await run(refunded)).toHaveLength(5)
    expect(outcomes.filter(Either.isLeft).map(({ left }) => left.reason)).toEqual(Array(11).fill("DelegationExhausted"))
    const [top, one, other] = (await run(delegations.list({ order: "asc" }))).data.map(({ used }) => used)
    expect([top, one + other]).toEqual([5, 5])
  })

  it("spend one use between them when they share a key", async () => {
    const { run, delegations, grant } = await firm({ effect: "database" })
    const delegation = await grant(boss, "a1", { budget: 1 })
    await run(Effect.replicateEffect(refund(under(delegation), "k"), 8, { concurrency: 8 }))
    expect([await run(refunded), (await run(delegations.get(delegation.id))).used]).toEqual([[10], 1])
  })

  it("never bury a revocation under a later use", async () => {
    const { run, fail, delegations, grant } = await firm()
    const delegation = await grant(boss, "a1", { budget: 100 })
    const calls = Effect.replicate(Effect.ignore(refund(under(delegation))), 6)
    const revoke = delegations.revoke(boss, { delegationId: delegation.id })
    await run(Effect.all([...calls, revoke, ...calls], { concurrency: 6 }))
    expect(await fail(refund(under(delegation)))).toMatchObject({ reason: "DelegationRevoked" })
    expect((await run(delegations.get(delegation.id))).used).toBe((await run(refunded)).length)
  })
})
