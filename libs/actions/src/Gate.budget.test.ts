import { DelegationService } from "@countersign/access"
import { Projections } from "@countersign/ledger"
import { agent, call, createRefunds, describeOnServer, refunded, refundTool, start, user } from "@countersign/testing"
import { Effect, Stream } from "effect"
import pg from "pg"
import { expect, it, onTestFinished, vi } from "vitest"

const grant = (by, id, budget) =>
  Effect.map(
    Effect.flatMap(DelegationService, (service) =>
      service.grant(by, { to: { type: "agent", id }, scopes: [], budget })
    ),
    (delegation) => agent(id, { delegationId: delegation.id })
  )

const burst = (callers, key = (at) => `k${at}`) =>
  Effect.forEach(
    callers,
    (caller, at) =>
      Effect.match(call(caller, "refund", { invoice: "i", amount: 1 }, { idempotencyKey: key(at) }), {
        onFailure: (error) => error.reason ?? error.code,
        onSuccess: ({ replayed }) => (replayed ? "replayed" : "ran")
      }),
    { concurrency: "unbounded" }
  )

const count = (answers, wanted) => answers.filter((answer) => answer === wanted).length

const statementsOf = async (work) => {
  const query = vi.spyOn(pg.Client.prototype, "query")
  onTestFinished(() => query.mockRestore())
  return [await work(), query.mock.calls.length]
}

describeOnServer("calls that share a budget", () => {
  // The handler's own statement is in each figure.
  it.each([
    ["external", 2],
    ["database", 9]
  ])("spend exactly that, where each has a %s effect, in under %i statements a call", async (effect, most) => {
    const { run } = await start({ tools: [refundTool({ effect })] })
    await run(createRefunds)
    const caller = await run(grant(user(), "a1", 90))
    const [answers, statements] = await statementsOf(() => run(burst(Array(100).fill(caller))))
    expect([count(answers, "ran"), count(answers, "DelegationExhausted")]).toEqual([90, 10])
    expect(statements).toBeLessThan(100 * most)
    expect(await run(refunded)).toHaveLength(90)
    expect([...(await run(Effect.flatMap(Projections, ({ check }) => Stream.runCollect(check))))]).toEqual([])
  })

  it("spend exactly that from two processes and many delegates", async () => {
    const tools = [refundTool()]
    const first = await start({ tools })
    const second = await start({ tools }, first.database)
    await first.run(createRefunds)
    const lead = await first.run(grant(user(), "lead", 70))
    const delegates = await first.run(Effect.forEach(Array(40).keys(), (at) => grant(lead, `d${at}`)))
    const [answers, statements] = await statementsOf(() =>
      Promise.all([first.run(burst(delegates)), second.run(burst(delegates, (at) => `other${at}`))])
    )
    expect([count(answers.flat(), "ran"), count(answers.flat(), "DelegationExhausted")]).toEqual([70, 10])
    expect(statements).toBeLessThan(80 * 12)
  })

  it("spend one use between twins, none of which is told that the budget is gone", async () => {
    const { run } = await start({ tools: [refundTool()] })
    await run(createRefunds)
    const caller = await run(grant(user(), "a1", 2))
    const answers = await run(burst(Array(20).fill(caller), (at) => (at === 0 ? "first" : "same")))
    expect(answers.filter((answer) => answer !== "replayed" && answer !== "IN_PROGRESS")).toEqual(["ran", "ran"])
  })
})
