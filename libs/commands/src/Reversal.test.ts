import { DelegationService, scopes } from "@countersign/access"
import { ToolActionPolicyGate } from "@countersign/actions"
import { LedgerStore } from "@countersign/ledger"
import { agent, anEntry, approve, call, createRefunds, describeOnServer, entries, hold } from "@countersign/testing"
import { payOut, query, refunded, refundTool, start, user } from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { Deferred, Effect, Either } from "effect"
import { expect, it } from "vitest"
import { tamper } from "./people.fixture.js"
import { defineReversalProvider } from "./ReversalProvider.js"
import { ReversalService } from "./ReversalService.js"

const refund = refundTool({ risk: "high", reversal: { command: "refund.recall" } })
const operator = user("u1", { scopes: [scopes.operate] })
const recorded = entries({ actionName: "countersign.reversal.recorded" })
const append = (more) =>
  Effect.flatMap(LedgerStore, (ledger) => Effect.map(ledger.append(anEntry(more)), ({ entry }) => entry.id))

/** One refund of 10 has been paid. Each recall adds a refund of -10. A test may replace the parts of `script`. */
const shop = async (declaration = {}) => {
  const script = { execute: () => Effect.void, attest: () => Effect.succeed({ outcome: "full", evidence: "CN-1" }) }
  const recall = {
    execute: (request) => Effect.zipRight(script.execute(request), payOut({ ...request.input, amount: -10 })),
    attest: (request) => script.attest(request)
  }
  const providers = declaration
    ? [
        defineReversalProvider({
          ...declaration,
          action: { approval: "never", ...declaration.action },
          commands: { "refund.recall": recall }
        })
      ]
    : []
  const harness = await start({ tools: [refund, refundTool({}, { name: "credit" }), ...providers] })
  await harness.run(createRefunds)
  const { entryId } = await harness.run(call(agent(), refund, { invoice: "i1", amount: 10 }))
  const reversals = await harness.run(ReversalService)
  return {
    ...harness,
    script,
    entryId,
    reversals,
    record: (outcome, id = entryId, by = operator) => reversals.record(by, { entryId: id, outcome }),
    reverse: (id = entryId, by = agent()) => call(by, "reverse_action", { entryId: id })
  }
}

it("records outcomes, keeps the furthest, and lets nothing follow a full one", async () => {
  const { run, fail, reversals, record, entryId } = await shop(null)
  expect(await run(reversals.get(entryId))).toBeNull()
  expect(await run(record("failed"))).toMatchObject({ outcome: "failed", failures: 1 })
  const partial = await run(record("partial"))
  expect(await run(record("failed"))).toEqual({ ...partial, outcome: "partial", failures: 2 })
  const full = await run(record("full"))
  expect(await fail(record("failed"))).toMatchObject({ reason: "AlreadyReversed" })

  expect(await run(reversals.get(entryId))).toEqual(full)
  expect(await run(query("select id, outcome, attested_by, failures from countersign.reversals"))).toEqual([
    { id: entryId, outcome: "full", attested_by: null, failures: 2 }
  ])
  const all = await run(recorded)
  expect(all.map(({ status }) => status)).toEqual(["failed", "reversed", "failed", "reversed"])
  expect(all[3]).toMatchObject({ id: full.reversedByActionId, causationActionId: entryId, targetId: "i1" })
})

it("records no reversal of what did nothing, is the ledger's own or is another organization's", async () => {
  const { run, fail, record, entryId } = await shop(null)
  const [own] = await run(entries({ targetType: "deployment" }))
  for (const id of [own.id, await run(append({ status: "failed" })), await run(append({ actionKind: "read" }))]) {
    expect(await fail(record("full", id))).toMatchObject({ reason: "NotReversible" })
  }
  expect(await fail(record("full", entryId, user("u1", { organizationId: "acme" })))).toMatchObject({
    _tag: "NotFound"
  })
  expect(await fail(record("full", "made-up"))).toMatchObject({ _tag: "NotFound" })
  expect(await fail(record("mostly"))).toMatchObject({ field: "outcome" })
  await fail(
    Effect.flatMap(SqlClient, (sql) => sql.withTransaction(Effect.zipRight(record("full"), Effect.fail("undo"))))
  )
  expect(await run(recorded)).toEqual([])
})

it("takes a caller's word without a scope only for what it recorded itself", async () => {
  const { run, fail, record, entryId } = await shop(null)
  const own = await run(append({ principalType: "agent", principalId: "a1" }))
  const onBehalf = user("u2", { scopes: [scopes.recordOnBehalf] })
  for (const [id, by] of [
    [entryId, agent("a1")],
    [entryId, onBehalf],
    [own, agent("a2")]
  ]) {
    expect(await fail(record("full", id, by))).toMatchObject({ reason: "MissingScope" })
  }
  expect(await run(recorded)).toEqual([])
  await run(record("failed", own, agent("a1")))
  await run(record("full", own, onBehalf))
})

it("offers nothing without a provider", async () => {
  const { run, fail, reverse } = await shop(null)
  expect((await run(ToolActionPolicyGate)).actions.map(({ tool }) => tool)).toEqual(["refund", "credit"])
  await fail(reverse())
  expect(await run(refunded)).toEqual([10])
})

it("executes, then attests, then records, and does so once", async () => {
  const { run, fail, script, reverse, entryId } = await shop()
  const seen = []
  script.attest = (request) =>
    Effect.map(Effect.all([refunded, recorded]), (facts) => {
      seen.push(request, ...facts)
      return { outcome: "full", evidence: "CN-1" }
    })
  const first = await run(reverse())
  expect(seen).toMatchObject([
    { original: { id: entryId }, input: { amount: 10 }, result: { paid: 10 } },
    [10, -10],
    []
  ])
  expect(first.value).toMatchObject({ id: entryId, outcome: "full", attestedBy: "reverse_action" })
  const [claim] = await run(entries({ actionName: "action.reverse" }))
  expect(await run(recorded)).toMatchObject([{ event: { comment: "CN-1", attemptActionId: claim.id } }])

  expect(await run(reverse())).toEqual({ ...first, replayed: true })
  await fail(reverse(entryId, agent("a2")))
  expect(await run(refunded)).toEqual([10, -10])
})

it("tries again after an attested failure, but not after a partial reversal", async () => {
  const { run, script, reverse } = await shop()
  script.attest = () => Effect.succeed({ outcome: "failed" })
  expect(await run(reverse())).toMatchObject({ value: { outcome: "failed", failures: 1 } })
  script.attest = () => Effect.succeed({ outcome: "partial" })
  expect(await run(reverse())).toMatchObject({ value: { outcome: "partial" }, replayed: false })
  expect(await run(reverse())).toMatchObject({ value: { outcome: "partial" }, replayed: true })
})

it.each([
  ["fails", Effect.fail(new Error("unreachable"))],
  ["dies", Effect.die(new Error("unreachable"))],
  ["makes no sense", Effect.succeed({ outcome: "done" })]
])("records nothing and never executes again when the attestation %s", async (_, attestation) => {
  const { run, fail, script, reverse } = await shop({ leftNoEffect: () => true })
  script.execute = () => Effect.fail(new Error("unreachable"))
  await fail(reverse())
  Object.assign(script, { execute: () => Effect.void, attest: () => attestation })
  const [first, second] = [await fail(reverse()), await fail(reverse())]
  expect([first.replayed, second.replayed]).toEqual([false, true])
  expect(second.detail).toContain("The reversal was executed")
  expect([await run(refunded), await run(recorded)]).toEqual([[10, -10], []])
})

it("may be tried again when it failed before it executed", async () => {
  const { run, fail, reverse, entryId } = await shop()
  const link = (id) => tamper(`update countersign.entries set causation_action_id = '${id}' where id = '${entryId}'`)
  const [claim] = await run(entries({ actionName: "invoice.refund" }))
  await run(link("lost"))
  expect((await fail(reverse())).detail).toContain("The reversal did not start")
  await run(Effect.zipRight(link(claim.id), reverse()))
  expect(await run(refunded)).toEqual([10, -10])
})

it("rolls a database reversal back when it cannot be attested", async () => {
  const { run, fail, script, reverse } = await shop({ action: { effect: "database" } })
  script.attest = () => Effect.fail(new Error("no credit note"))
  expect((await fail(reverse())).detail).toContain("no credit note")
  expect([await run(refunded), await run(recorded)]).toEqual([[10], []])
})

it("reverses only what the gate ran with a known command, and no one has reversed", async () => {
  const { run, fail, record, reverse, entryId } = await shop()
  const forged = await run(append({ mutationDetail: { reversalKind: "revert", reversalCommandId: "refund.recall" } }))
  const credit = await run(call(agent(), "credit", { invoice: "i1", amount: 5 }))
  const [claim] = await run(entries({ actionName: "invoice.refund" }))
  for (const id of [forged, credit.entryId, claim.id]) {
    expect(await fail(reverse(id))).toMatchObject({ reason: "NotReversible" })
  }
  expect(await fail(reverse(entryId, agent("a1", { organizationId: "acme" })))).toMatchObject({ _tag: "NotFound" })
  await run(record("partial"))
  expect(await fail(reverse())).toMatchObject({ reason: "AlreadyReversed" })
  expect(await run(refunded)).toEqual([10, 5])
})

it("applies the provider's policy, and records the caller's delegation", async () => {
  const { run, record, reverse, entryId } = await shop({ action: { approval: "required" } })
  const delegations = await run(DelegationService)
  const lent = { scopes: [scopes.operate] }
  const { id } = await run(delegations.grant(user("boss", lent), { to: { type: "agent", id: "a1" }, ...lent }))
  const delegate = agent("a1", { delegationId: id })
  await run(record("failed", entryId, delegate))
  await run(Effect.flatMap(hold(delegate, "reverse_action", { entryId }), approve))
  await run(reverse(entryId, delegate))
  const author = { principalId: "a1", delegationId: id, delegatedByPrincipalId: "boss" }
  expect(await run(recorded)).toMatchObject([author, author])
})

describeOnServer("reversers that race", () => {
  it.each(["external", "database"])("execute an %s reversal once", async (effect) => {
    const { run, script, reverse, entryId } = await shop({ action: { effect } })
    script.execute = () => Effect.sleep(30)
    const spellings = [entryId, entryId.toUpperCase()]
    const attempts = [0, 1, 2, 3, 4, 5].map((n) => Effect.either(reverse(spellings[n % 2], agent(`a${n}`))))
    expect((await run(Effect.all(attempts, { concurrency: 6 }))).filter(Either.isRight)).toHaveLength(1)
    expect(await run(refunded)).toEqual([10, -10])
  })

  it("record one full reversal", async () => {
    const { run, record } = await shop(null)
    await run(Effect.replicateEffect(Effect.either(record("full")), 6, { concurrency: 6 }))
    expect(await run(recorded)).toHaveLength(1)
  })

  it("start no second attempt on someone's word that a running one has failed", async () => {
    const { run, fail, script, record, reverse } = await shop()
    const [started, release] = await run(Effect.all([Deferred.make(), Deferred.make()]))
    script.execute = () =>
      Effect.if(Deferred.succeed(started, 0), { onTrue: () => release, onFalse: () => Effect.void })
    const first = run(reverse())
    await run(Effect.zipRight(started, record("failed")))
    const second = await fail(reverse()).finally(() => run(Deferred.succeed(release, 0)))
    expect([second._tag, (await first).value.outcome]).toEqual(["InProgress", "full"])
    expect(await run(refunded)).toEqual([10, -10])
  })
})
