import {
  agent,
  approve,
  call,
  createRefunds,
  describeOnServer,
  entries,
  hold,
  query,
  refunded,
  refundTool,
  start
} from "@countersign/testing"
import { Effect, Fiber, Stream } from "effect"
import { expect, it } from "vitest"
import { Projections } from "./Rebuild.js"

const sweep = (mode) =>
  Effect.flatMap(Projections, (projections) => Stream.runCollect(projections[mode])).pipe(Effect.map((all) => [...all]))
const check = sweep("check")
const rebuild = sweep("rebuild")

const refund = (amount) => [agent(), "refund", { invoice: "i1", amount }] as const

const shop = async () => {
  const harness = await start({ tools: [refundTool({ approval: "required" })] })
  await harness.run(createRefunds)
  return harness
}

it("finds rows that were changed, removed or added by hand, and repairs them on the record", async () => {
  const { run, fail } = await shop()
  const [changed, removed] = await run(Effect.all([hold(...refund(1)), hold(...refund(2))]))
  expect(await run(check)).toEqual([])
  await run(query("update countersign.approvals set status = 'approved' where id = $1", [changed]))
  await run(query("update countersign.approvals set id = 'apr_forged' where id = $1", [removed]))

  expect(await fail(call(...refund(1)))).toMatchObject({ code: "APPROVAL_REQUIRED" })
  const found = await run(check)
  expect(Object.fromEntries(found.map(({ id, problem }) => [id, problem]))).toEqual({
    [changed]: "changed",
    [removed]: "missing",
    apr_forged: "unexpected"
  })
  expect(found.find(({ id }) => id === changed).columns).toEqual({
    status: { expected: "pending", actual: "approved" }
  })

  expect(await run(rebuild)).toEqual(found)
  expect(await run(check)).toEqual([])
  expect(await run(entries({ actionName: "countersign.projection.repaired" }))).toMatchObject([
    { targetId: "approvals", event: { rows: 3 } }
  ])
})

it("reaches every row when there are more than a page of them", async () => {
  const { run } = await shop()
  await run(
    query(`insert into countersign.reversals
           select md5(n::text), 'default', 'full', gen_random_uuid(), null, 0 from generate_series(1, 2100) as n`)
  )
  expect(await run(rebuild)).toHaveLength(2100)
  expect(await run(query("select from countersign.reversals"))).toEqual([])
})

it("reports a stream that it cannot read, and leaves its row alone", async () => {
  const { run } = await shop()
  const id = await run(hold(...refund(1)))
  await run(query("alter table countersign.entries disable trigger append_only"))
  await run(query(`update countersign.entries set event = '{"_tag": "Garbled"}' where approval_id = $1`, [id]))
  expect(await run(rebuild)).toMatchObject([{ id, problem: "unreadable" }])
  expect(await run(query("select id from countersign.approvals"))).toEqual([{ id }])
})

describeOnServer("beside live writers", () => {
  const cycle = (amount) =>
    hold(...refund(amount)).pipe(Effect.flatMap(approve), Effect.zipRight(call(...refund(amount))))

  const whileWriting = (work) =>
    Effect.gen(function* () {
      const amounts = Array.from({ length: 40 }, (_, at) => at + 1)
      const writers = yield* Effect.fork(Effect.forEach(amounts, cycle, { concurrency: 4 }))
      const results = []
      while (writers.unsafePoll() === null) results.push(...(yield* work))
      yield* Fiber.join(writers)
      return results
    })

  it("a check raises no false alarm", async () => {
    const { run } = await shop()
    expect(await run(whileWriting(check))).toEqual([])
  })

  it("a repair overwrites no newer row", async () => {
    const { run } = await shop()
    // One row at a time, or the damage itself could deadlock with a writer.
    const damage = Effect.forEach(["asc", "desc"], (order) =>
      query(`update countersign.approvals set risk = 'critical'
             where id = (select id from countersign.approvals order by requested_at ${order} limit 1)`)
    )
    const repaired = await run(whileWriting(Effect.zipRight(damage, rebuild)))
    expect(repaired).not.toEqual([])
    expect(await run(check)).toEqual([])
    expect(await run(refunded)).toHaveLength(40)
  })
})
