import { DelegationService } from "@countersign/access"
import { ApprovalService } from "@countersign/approvals"
import { Projections } from "@countersign/ledger"
import { agent, approve, call, createRefunds, deny, describeOnServer, entries, hold, query } from "@countersign/testing"
import { refunded, refundTool, start, user } from "@countersign/testing"
import { executeApprovedCreatedTargetCommand } from "countersign"
import { Effect, Schema, Stream } from "effect"
import pg from "pg"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { OutcomeService } from "./OutcomeService.js"
import { defineTool } from "./Tool.js"

const standing = { for: "8 hours", uses: 50 }
const required = (policy = {}, more = {}) => ({ approval: "required", policy: { standing, ...policy }, ...more })
const action = "invoice.refund"
const holdOver = (name, amount, policy) => ({ name, action, when: `input.amount > ${amount}`, then: "hold", policy })

const open = async (declared = required(), rules = undefined, database = undefined, tools = [refundTool(declared)]) => {
  const harness = await start({ tools, ...(rules && { rules: { rules } }) }, database)
  const { run } = harness
  if (database === undefined) await run(createRefunds)
  const approvals = await run(ApprovalService)
  const ask = (amount, by = agent()) => run(hold(by, "refund", { invoice: "i1", amount }))
  const vote = (approvalId, given, by = user()) =>
    approvals.approve(by, { approvalId, confirmed: true, standing: given })
  const attempt = (amount, { by = agent(), invoice = "i1", ...control } = {}) =>
    run(
      Effect.match(call(by, "refund", { invoice, amount }, control), {
        onFailure: (error) => (error._tag === "ApprovalRequired" ? "held" : (error.reason ?? error.code)),
        onSuccess: ({ replayed }) => (replayed ? "replayed" : "ran")
      })
    )
  const attempts = async (...amounts) => {
    const answers = []
    for (const amount of amounts) answers.push(await attempt(amount))
    return answers
  }
  const grant = async (amount, given = {}) => run(vote(await ask(amount), { for: "1 hour", ...given }))
  const list = async (filter = {}) => (await run(approvals.listStanding(filter))).data
  const drift = async () => [...(await run(Effect.flatMap(Projections, ({ check }) => Stream.runCollect(check))))]
  return { ...harness, approvals, ask, vote, attempt, attempts, grant, list, drift }
}

describe("giving a standing approval", () => {
  it.each([
    ["any, under a policy without standing", { standing: undefined }, { for: "1 hour" }, "add standing:"],
    ["more time than the policy permits", {}, { for: "9 hours" }, "at most 8h and 50 uses"],
    ["more uses than the policy permits", {}, { for: "1 hour", uses: 51 }, "at most 8h and 50 uses"]
  ])("refuses %s, and records no vote", async (_, policy, given, words) => {
    const { run, fail, approvals, ask, vote } = await open(required(policy))
    const id = await ask(1)
    expect(await fail(vote(id, given))).toMatchObject({
      reason: "StandingNotPermitted",
      message: expect.stringContaining(words)
    })
    expect(await run(approvals.get(id))).toMatchObject({ status: "pending", votes: [] })
  })

  it("takes a quorum of votes for it, and is the least that any of them gave", async () => {
    const { run, ask, vote, list } = await open(required({ quorum: 2 }))
    const [first, second] = [await ask(1), await ask(2)]
    await run(approve(first, user("u2")))
    expect(await run(vote(first, { for: "1 hour" }))).toMatchObject({ status: "approved", standingId: null })
    await run(vote(second, { for: "1 hour", only: "command" }, user("u2")))
    expect(await list()).toEqual([])

    const { standingId } = await run(vote(second, { for: "2 hours", uses: 3 }))
    const [given] = await list()
    expect(given).toMatchObject({ id: standingId, only: "command", uses: 3, grantedBy: ["u2", "u1"] })
    expect(Date.parse(given.expiresAt) - Date.parse(given.grantedAt)).toBe(3_600_000)
  })

  it("needs votes for it under every requirement", async () => {
    const rules = ["cfo", "legal"].map((id) => holdOver(id, 0, { approvers: [id], standing }))
    const { run, ask, vote, list } = await open({}, rules)
    const [first, second] = [await ask(1), await ask(2)]
    for (const id of [first, second]) await run(vote(id, { for: "1 hour" }, user("cfo")))
    await run(approve(first, user("legal")))
    await run(vote(second, { for: "1 hour" }, user("legal")))
    expect(await list()).toMatchObject([{ approvalId: second, uses: 50 }])
  })
})

describe("a standing approval", () => {
  it("serves its number of calls after the request's own, each on the record, and none for a replay", async () => {
    const { run, attempt, attempts, grant, list, drift } = await open()
    const { id, standingId } = await grant(1, { uses: 2 })
    expect([await attempt(2, { idempotencyKey: "k" }), await attempt(2, { idempotencyKey: "k" })]).toEqual([
      "ran",
      "replayed"
    ])
    expect(await attempts(1, 3, 4)).toEqual(["ran", "ran", "held"])
    expect(await list({ status: "exhausted" })).toMatchObject([{ used: 2 }])

    const claims = await run(entries({ approvalId: id, status: "requested" }))
    expect(claims.map(({ event }) => event.standingId)).toEqual([standingId, undefined, standingId])
    const uses = await run(entries({ actionName: "countersign.standing.used" }))
    expect(uses.map(({ causationActionId }) => causationActionId)).toEqual([claims[0].id, claims[2].id])
    expect(await drift()).toEqual([])
  })

  it("serves no other principal, delegation, organization or target", async () => {
    const { run, attempt, grant } = await open()
    await grant(1)
    const lent = await run(
      (await run(DelegationService)).grant(user(), { to: { type: "agent", id: "a1" }, scopes: [] })
    )
    for (const by of [
      agent("a2"),
      user("a1"),
      agent("a1", { delegationId: lent.id }),
      agent("a1", { organizationId: "acme" })
    ]) {
      expect(await attempt(2, { by })).toBe("held")
    }
    expect([await attempt(2, { invoice: "i2" }), await attempt(2)]).toEqual(["held", "ran"])
  })

  it("serves only its command if it was narrowed to that, whatever its row says", async () => {
    const { run, attempts, grant } = await open()
    await grant(1, { only: "command" })
    await run(query("update countersign.standing_approvals set narrowing = 'target'"))
    expect(await attempts(1, 1, 2)).toEqual(["ran", "ran", "held"])
  })

  it("gives way to a denial, and supersedes a pending request", async () => {
    const { run, approvals, ask, attempts, grant } = await open()
    await run(deny(await ask(2)))
    const pending = await ask(3)
    await grant(1)
    expect(await attempts(2, 3)).toEqual(["APPROVAL_DENIED", "ran"])
    expect(await run(approvals.get(pending))).toMatchObject({ status: "superseded" })
  })

  it("expires by the clock, whatever its row says", async () => {
    const { run, attempt, grant, list } = await open()
    await grant(1, { for: "1 millis" })
    await expect.poll(() => list({ status: "expired" })).toHaveLength(1)
    await run(query("update countersign.standing_approvals set expires_at = now() + interval '1 day'"))
    expect(await attempt(2)).toBe("held")
  })

  it("ends when it is revoked, or its request is cancelled", async () => {
    const { run, approvals, attempts, grant, list, drift } = await open()
    const { standingId } = await grant(1)
    expect(await attempts(2)).toEqual(["ran"])
    for (const comment of ["Enough.", "Again."]) {
      expect(await run(approvals.revokeStanding(user(), { standingId, comment }))).toMatchObject({
        status: "revoked",
        used: 1
      })
    }
    await run(approvals.cancel(user(), { approvalId: (await grant(3)).id }))
    expect(await attempts(4)).toEqual(["held"])
    expect(await list({ status: "revoked" })).toHaveLength(2)
    expect(await run(entries({ actionName: "countersign.standing.revoked" }))).toHaveLength(2)
    expect(await drift()).toEqual([])
  })

  it("ends for good with a change of its action", async () => {
    const { database, attempts, grant, list } = await open()
    await grant(1)
    await attempts(1)
    await open(required(), undefined, database)
    expect(await attempts(2)).toEqual(["ran"])
    await open(required({ version: "v2" }), undefined, database)
    expect(await (await open(required(), undefined, database)).attempts(3)).toEqual(["held"])
    expect(await list()).toMatchObject([{ status: "superseded" }])
  })

  it("leaves the request's own approval alone when one of its calls turns out to have happened", async () => {
    const declared = required({ retries: 1 }, { deadline: "50 millis" })
    const tools = [refundTool(declared, { after: Effect.never })]
    const { run, fail, approvals, grant } = await open(declared, undefined, undefined, tools)
    const { id } = await grant(1)
    const { entryId } = await fail(call(agent(), "refund", { invoice: "i1", amount: 2 }, { idempotencyKey: "k" }))
    const outcomes = await run(OutcomeService)
    await run(outcomes.resolve(user(), { entryId, outcome: "happened", reason: "Seen.", confirmed: true }))
    expect(await run(approvals.get(id))).toMatchObject({ status: "approved", usedAt: null })
  })

  it("runs and replays a command that creates its target", async () => {
    const create = defineTool({
      name: "create",
      description: "",
      input: Schema.Struct({ name: Schema.String }),
      action: { name: "person.create", targetType: "person", createdTarget: {}, ...required() },
      handler: (_, { admitted }) =>
        executeApprovedCreatedTargetCommand(
          { admitted },
          { create: () => Effect.succeed({ value: "made", targetId: "p1" }), replay: () => Effect.succeed("found") }
        )
    })
    const { run, vote } = await open(undefined, undefined, undefined, [create])
    const args = (idempotencyKey) => [agent(), "create", { name: "Ada" }, { idempotencyKey }] as const
    await run(vote(await run(hold(...args("a"))), { for: "1 hour" }))
    const results = await run(Effect.forEach(["a", "b", "b"], (key) => call(...args(key))))
    expect(results.map(({ value }) => value)).toEqual(["made", "made", "found"])
  })
})

describe("a standing approval under rules", () => {
  const some = holdOver("some", 0, { standing })

  it.each([
    ["a deny", { ...holdOver("other", 100), then: "deny" }, "DeniedByRule"],
    ["a larger quorum", holdOver("other", 100, { quorum: 2, standing }), "held"],
    ["a higher risk", holdOver("other", 100, { risk: "high", standing }), "held"],
    ["a hold that permits none", holdOver("other", 100), "held"],
    ["a hold that permits fewer uses", holdOver("other", 100, { standing: { ...standing, uses: 1 } }), "held"],
    ["a limit", { ...some, name: "other", limit: { sum: "input.amount", within: "1h", max: 100 } }, "held"],
    ["a hold that fails", { ...some, name: "other", when: "input.amount > 100 && input.absent" }, "held"]
  ])("does not beat %s", async (_, other, answer) => {
    const { attempts, grant } = await open({}, [some, other])
    await grant(1)
    expect(await attempts(2, 101, 3)).toEqual(["ran", answer, "ran"])
  })

  it("is not used by a call that is allowed", async () => {
    const { attempts, grant, list } = await open({}, [holdOver("large", 100, { standing })])
    await grant(101)
    expect(await attempts(1, 102)).toEqual(["ran", "ran"])
    expect(await list()).toMatchObject([{ used: 1 }])
  })

  it("outlasts a change of another rule, and ends for good with a change of its own", async () => {
    const { database, attempts, grant } = await open({}, [some])
    await grant(1)
    await attempts(1)
    expect(await (await open({}, [some, holdOver("huge", 9000)], database)).attempts(2)).toEqual(["ran"])
    await open({}, [holdOver("some", 0, { quorum: 2, standing })], database)
    expect(await (await open({}, [some], database)).attempts(3)).toEqual(["held"])
  })
})

describeOnServer("calls that race for a standing approval", () => {
  it.each([
    ["external", 6],
    ["database", 12]
  ])(
    "take exactly its uses from two processes, with the effect %s, in under %i statements a call",
    async (effect, most) => {
      const first = await open(required({}, { effect }))
      const second = await open(required({}, { effect }), undefined, first.database)
      await first.grant(1000)
      const sent = vi.spyOn(pg.Client.prototype, "query")
      onTestFinished(() => sent.mockRestore())
      const answers = await Promise.all(Array.from({ length: 60 }, (_, at) => (at % 2 ? first : second).attempt(at)))
      expect(sent.mock.calls.length).toBeLessThan(60 * most)
      expect(answers.toSorted()).toEqual([...Array(10).fill("held"), ...Array(50).fill("ran")])
      expect(await first.run(refunded)).toHaveLength(50)
      expect(await first.drift()).toEqual([])
    }
  )

  it("do not outrun its revocation", async () => {
    const { run, approvals, attempt, grant } = await open()
    const { standingId } = await grant(1000)
    const calls = Promise.all(Array.from({ length: 40 }, (_, at) => attempt(at)))
    const { status, used } = await run(approvals.revokeStanding(user(), { standingId }))
    expect([status, (await calls).filter((answer) => answer === "ran").length]).toEqual(["revoked", used])
  })
})
