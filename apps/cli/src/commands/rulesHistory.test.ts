import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { defineTool } from "@countersign/actions"
import { ApprovalService } from "@countersign/approvals"
import { DelegationService } from "@countersign/access"
import { PayloadService } from "@countersign/payloads"
import { agent, approve, call, deny, entries, hold, start, testDatabase, user } from "@countersign/testing"
import { Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { cli } from "../cli.fixture.js"

const pay = (approval: "never" | "conditional" | "required") =>
  defineTool({
    name: "pay",
    description: "",
    input: Schema.Struct({
      id: Schema.String,
      cents: Schema.Number,
      note: Schema.optional(Schema.String),
      pin: Schema.optional(Schema.String)
    }),
    action: { name: "pay", targetType: "payment", commandTargetField: "id", approval, secretFields: ["pin"] },
    outcomeOf: () => "no_effect",
    handler: ({ note }) => (note === "bounce" ? Effect.fail("bounced") : Effect.void)
  })

const shop = async (approval: Parameters<typeof pay>[0], rules?: ReadonlyArray<object>) => {
  const { env, options } = await testDatabase()
  const { run } = await start({ tools: [pay(approval)], ...(rules && { rules: { rules } }) }, options)
  const program = cli(env)
  const file = join(program.cwd, "countersign.yaml")
  const write = (...next: ReadonlyArray<object>) => writeFileSync(file, JSON.stringify({ rules: next }))
  const attempt = (id: string, cents: number, more = {}, by = agent()) =>
    run(Effect.either(call(by, "pay", { id, cents, ...more })))
  const approved = async (id: string, cents: number, more = {}, by = agent()) => {
    const approvalId = await run(Effect.tap(hold(by, "pay", { id, cents, ...more }), (it) => approve(it)))
    await attempt(id, cents, more, by)
    return approvalId
  }
  const replay = async (...args: ReadonlyArray<string>) => {
    const report = await program.json(["rules", "replay", ...args])
    return { ...report, changes: report.data.map(({ targetId, was, now }) => `${targetId} ${was} ${now}`) }
  }
  return { program, file, run, write, attempt, approved, replay }
}

const small = { name: "small", action: "pay", when: "input.cents <= 100", then: "allow" }
const total = (max: number, within = "1h") => ({
  name: "total",
  action: "pay",
  limit: { sum: "input.cents", within, max },
  then: "hold"
})

it("replays a limit in order, with use given back, over a period, and on the record once", async () => {
  const { run, write, attempt, replay, program } = await shop("never")
  await attempt("p1", 60)
  await attempt("p2", 40, { note: "bounce" })
  await attempt("p3", 30)
  await attempt("p4", 20)
  await attempt("p5", 10)
  write(total(100))
  expect(await replay("--reason", "ticket-7")).toMatchObject({
    calls: 5,
    changes: ["p4 allow hold"],
    answers: { allow: { allow: 4, hold: 1 } },
    rules: [{ rule: "total", decided: 1, changed: 1 }]
  })
  expect(await run(entries({ actionName: "countersign.payload.read" }))).toMatchObject([
    { sensitiveReadDetail: { reasonCode: "ticket-7" } }
  ])

  const [fourth] = await run(entries({ targetId: "p4" }))
  expect(await replay("--from", fourth!.occurredAt)).toMatchObject({ calls: 2, changes: ["p4 allow hold"] })
  expect(await replay("--to", fourth!.occurredAt)).toMatchObject({ calls: 3, changes: [] })
  expect(await replay("--action", "other.*")).toMatchObject({ calls: 0 })
  expect((await program.run(["rules", "replay"])).stdout).toMatch(
    /payment:p4 {2}was allowed, now held by total\n\nOf 5/
  )
})

it("takes a held call and its run for one command, which counts once, and replays a denial", async () => {
  const { write, attempt, approved, replay } = await shop("conditional", [
    { name: "odd", action: "pay", when: "input.cents == 7", then: "deny" }
  ])
  await approved("p1", 100)
  await approved("p2", 150)
  await approved("p3", 43)
  await attempt("p4", 7)
  await attempt("p5", 1)
  write(small, total(300))
  expect(await replay()).toMatchObject({ calls: 5, changes: ["p1 hold allow", "p3 hold allow", "p4 deny allow"] })
})

it("counts erased calls, doubts what rests on a secret, sees delegators, and prints ids inertly", async () => {
  const { run, write, attempt, replay, program } = await shop("never")
  await attempt("gone", 1)
  await attempt("p\u001b[2J", 1, { pin: "4711" })
  const grant = Effect.flatMap(DelegationService, (it) =>
    it.grant(user("boss"), { to: { type: "agent", id: "a1" }, scopes: [] })
  )
  await attempt("lent", 1, {}, agent("a1", { delegationId: (await run(grant)).id }))
  await run(Effect.flatMap(PayloadService, (it) => it.erase(user(), { subject: "payment:gone" })))
  write(
    { name: "pin", action: "pay", when: "has(input.pin) && input.pin == '4711'", then: "deny" },
    { name: "lent", action: "pay", when: "principal.delegators.exists(it, it.id == 'boss')", then: "hold" }
  )
  expect(await replay()).toMatchObject({
    calls: 3,
    contentsGone: 1,
    unsure: 1,
    data: [
      { now: "allow", unsure: "secret" },
      { targetId: "lent", now: "hold", unsure: null }
    ]
  })
  expect((await program.run(["rules", "replay"])).stdout).toContain("p\\u{1b}[2J")
})

it("suggests rules that pass the check and allow what was approved, and nothing beyond it", async () => {
  const { run, file, approved, attempt, replay, program } = await shop("conditional", [])
  const [odd, note] = [agent("o'dd\u202e\\ #"), "a'b\"\n😀"]
  for (const cents of [10, 20, 30, 40, 50]) await approved(`p${cents}`, cents, { note, pin: "4711" }, odd)
  for (const cents of [1, 2, 3, 4, 5]) await approved(`q${cents}`, cents, {}, agent("doubted"))
  await run(Effect.flatMap(hold(agent("doubted"), "pay", { id: "q6", cents: 3 }), (id) => deny(id)))
  await approved("r1", 10, {}, agent("rare"))
  await attempt("more", 51, { note }, odd)
  await attempt("other", 10, { note: "b" }, odd)

  const { stdout } = await program.run(["rules", "suggest"])
  expect(stdout).toMatch(/^[ -~\n]+$/)
  expect(stdout).toContain("no bound on input.id, input.pin.")
  expect(stdout).not.toContain("4711")
  expect(await run(entries({ actionName: "countersign.payload.read" }))).toHaveLength(1)
  writeFileSync(file, stdout)
  expect((await program.run(["rules", "check"])).status).toBe(0)
  expect((await replay()).changes).toEqual([10, 20, 30, 40, 50].map((cents) => `p${cents} hold allow`))
})

it("says where a suggested allow could not take effect", async () => {
  const { approved, program } = await shop("required", [{ name: "always", action: "pay", then: "hold" }])
  await approved("p1", 10)
  expect((await program.json(["rules", "suggest"])).data).toEqual([])
  expect((await program.json(["rules", "suggest", "--min", "1"])).data).toMatchObject([
    { obstacles: [expect.stringContaining('approval: "required"'), expect.stringContaining("The rule always")] }
  ])
})

it("shows what is used and left of a limit", async () => {
  const { write, attempt, program } = await shop("never", [total(100)])
  await attempt("p1", 60)
  write(total(100))
  expect((await program.json(["rules", "usage"])).data).toMatchObject([{ rule: "total", used: 60, left: 40 }])
  expect((await program.run(["rules", "usage"])).stdout).toMatch(/total .* 60 +40 +100 +1h/)
  expect((await program.run(["rules", "usage", "--rule", "totl"])).status).toBe(2)
})

it("explains a recorded call by any of its ids, with a limit as it stood then", async () => {
  const { run, write, attempt, approved, program } = await shop("conditional", [small, total(100)])
  await attempt("p1", 70)
  const approvalId = await approved("p2", 40)
  await approved("p3", 5)
  write(small, total(200))
  const [outcome] = await run(entries({ targetId: "p2", actionName: "pay", status: "succeeded" }))
  for (const id of [approvalId, outcome!.id]) {
    expect(await program.json(["rules", "explain", id])).toMatchObject({
      answer: "allow",
      recorded: { was: "hold", rules: { decidedBy: ["total"] } },
      rules: [{ rule: "small" }, { rule: "total", limit: { used: 70, amount: 40 } }]
    })
  }
  const reads = await run(entries({ actionName: "countersign.payload.read" }))
  expect(reads).toHaveLength(2)
  expect((await program.run(["rules", "explain", approvalId])).stdout).toMatch(
    /pay was held at .* by total, under other/
  )
  expect(await program.run(["rules", "explain", reads[0]!.id])).toMatchObject({ status: 1, stdout: "" })
  expect((await program.run(["rules", "explain", approvalId, "--input", "{}"])).status).toBe(2)
})

it("takes each call under a standing approval for a held call that ran", async () => {
  const asking = { name: "asking", action: "pay", then: "hold", policy: { standing: { for: "1h" } } }
  const { run, write, attempt, replay } = await shop("conditional", [asking])
  const approvalId = await run(hold(agent(), "pay", { id: "p1", cents: 200 }))
  const vote = { approvalId, confirmed: true, standing: { for: "1 hour" } } as const
  await run(Effect.flatMap(ApprovalService, (approvals) => approvals.approve(user(), vote)))
  for (let n = 0; n < 3; n++) await attempt("p1", 200)
  await attempt("p2", 50)
  await attempt("p3", 50)
  write(small, total(650))
  expect(await replay()).toMatchObject({ calls: 5, changes: ["p2 hold allow"] })
})
