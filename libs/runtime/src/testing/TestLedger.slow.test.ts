import { readdirSync } from "node:fs"
import { SqlClient } from "@effect/sql"
import { scratchFolder } from "@countersign/testing"
import { defineTool } from "countersign"
import { openTestLedger } from "countersign/testing"
import { Duration, Effect, Schema } from "effect"
import { expect, it, onTestFinished, vi } from "vitest"

const agent = { callerType: "agent", agentId: "bot" } as const

const opened = async (options = {}) => {
  const ledger = await openTestLedger(options)
  onTestFinished(ledger.close)
  return ledger
}

/** With every action declared. `run` gives "ran", or the refusal. */
const ruled = async (rules = [], options = {}) => {
  const ledger = await opened({ config: { rules: { actions: [{ name: "*" }], rules } }, ...options })
  const run = (action = "a.b", context = agent, more = {}) =>
    ledger
      .client(context)
      .run(action, {}, () => "ran", more)
      .catch((error) => error)
  return { ledger, run }
}
const hold = (name: string, policy: object, action = "a.b") => ({ name, action, then: "hold", policy })

const note = defineTool({
  name: "note",
  description: "",
  input: Schema.Struct({ id: Schema.String }),
  action: { name: "note.add", targetType: "note", commandTargetField: "id", approval: "required", effect: "database" },
  handler: ({ id }) =>
    Effect.flatMap(SqlClient.SqlClient, (sql) => Effect.asVoid(sql`insert into notes values (${id})`))
})

it("takes nothing from the environment, writes no file, and shares neither entries nor time", async () => {
  const folder = scratchFolder()
  const nowhere = { DATABASE_URL: "none", COUNTERSIGN_MASTER_KEY: "none", COUNTERSIGN_SIGNING_KEY: "none" }
  const env = { ...nowhere, COUNTERSIGN_PAYLOAD_BUCKET: "none", COUNTERSIGN_DATA_DIR: folder, TMPDIR: folder }
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value)
  onTestFinished(() => void vi.unstubAllEnvs())
  const [one, other] = await Promise.all([ruled(), ruled()])

  await one.run()
  one.ledger.passTime("1 hour")
  await one.ledger.approve()
  expect(await one.run()).toBe("ran")
  await one.ledger.worker.runOnce()
  expect((await other.ledger.approvals.list()).data).toEqual([])
  const [{ now }] = await other.ledger.query<{ now: Date }>("select now()")
  expect(now.getTime()).toBeLessThanOrEqual(Date.now())
  expect(readdirSync(folder)).toEqual([])
  await expect(openTestLedger({ databaseUrl: "postgres://" })).rejects.toMatchObject({ field: "databaseUrl" })
})

it("serves an Effect tool with a database effect, whose own SQL sees the ledger's time", async () => {
  const ledger = await opened({ config: { tools: [note] }, startAt: "2001-02-03T00:00:00Z" })
  expect(await ledger.query("create table notes (id text, day date default current_date); select 1 as last")).toEqual([
    { last: 1 }
  ])
  ledger.passTime(Duration.days(2))
  await expect(ledger.call(agent, note, { id: "n1" })).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" })
  await ledger.approve()
  await ledger.call(agent, note, { id: "n1" })
  expect(await ledger.query("select id, day::text from notes")).toEqual([{ id: "n1", day: "2001-02-05" }])
  await ledger.worker.runOnce()
  for await (const difference of ledger.projections.check()) expect(difference).toBeUndefined()
})

it("votes as people who qualify, until every requirement is met", async () => {
  const { ledger, run } = await ruled([
    hold("named", { quorum: 2, approvers: ["ana", "ben", "cy"] }),
    hold("scoped", { quorum: 3, approverScope: "finance" }),
    hold("anyone", { quorum: 2 }, "c.d"),
    hold("too-few", { quorum: 2, approvers: ["ana", "ben"] }, "e.f")
  ])
  const voters = async (id?: string) => (await ledger.approve(id)).votes.map(({ by }) => by)
  const ana = { userId: "ana", organizationId: "acme" }
  await run("a.b", ana)
  expect(await voters()).toEqual(["ben", "cy", "approver-1"])
  expect(await run("a.b", ana)).toBe("ran")

  await run("c.d", { userId: "approver-1" })
  expect(await voters()).toEqual(["approver-2", "approver-3"])
  await run("e.f", ana)
  await expect(voters()).rejects.toThrow("No one is left who may approve")
})

it("denies, wakes a waiter, and says when it cannot tell which request is meant", async () => {
  const { ledger, run } = await ruled()
  await expect(ledger.approve()).rejects.toThrow("No request is pending")
  await expect(ledger.approve("apr_none")).rejects.toMatchObject({ code: "NOT_FOUND" })
  const [first, second] = [await run("a.b"), await run("c.d")]
  await expect(ledger.deny()).rejects.toThrow("2 requests are pending")
  await expect(ledger.deny(first)).rejects.toMatchObject({ field: "approvalId" })
  await ledger.deny(first.approvalId, { comment: "No" })
  expect(await run("a.b")).toMatchObject({ code: "APPROVAL_DENIED", comment: "No" })
  await expect(ledger.approve(first.approvalId)).rejects.toMatchObject({ reason: "AlreadyDecided" })
  const onHeld = () => void ledger.approve(second.approvalId)
  expect(await run("c.d", agent, { wait: true, onHeld })).toBe("ran")
})

it("passes time for requests, approvals and standing approvals, and leaves Date alone", async () => {
  const { ledger, run } = await ruled([hold("held", { lifetime: "1h", standing: { for: "8h", uses: 9 } })])
  const [realNow, { approvalId }] = [Date.now, await run()]
  ledger.passTime("61m")
  await expect(ledger.approve(approvalId)).rejects.toMatchObject({ reason: "ApprovalExpired" })
  await run()
  await ledger.approve()
  ledger.passTime("61m")
  expect(await run()).toMatchObject({ code: "APPROVAL_REQUIRED" })
  await ledger.approve(undefined, { standing: { for: "3 hours" } })
  expect(await run()).toBe("ran")
  ledger.passTime("2h")
  expect(await run()).toBe("ran")
  ledger.passTime("2h")
  expect(await run()).toMatchObject({ code: "APPROVAL_REQUIRED" })
  expect(Date.now).toBe(realNow)
  for (const wrong of [-1, "soon", Infinity, undefined]) expect(() => ledger.passTime(wrong)).toThrow("duration must")
  await expect(openTestLedger({ startAt: "then" })).rejects.toMatchObject({ field: "startAt" })
})

it("passes time for limits, conditions, deadlines, delegations and tokens", async () => {
  const { ledger, run } = await ruled(
    [
      { name: "mornings", action: "*", when: "now.getHours() < 12", then: "allow" },
      { name: "once", action: "a.b", limit: { within: "1h", max: 1 }, then: "deny" }
    ],
    { startAt: "2001-01-01T08:00:00Z" }
  )
  const owner = { userId: "ana" }
  const { id } = await ledger.delegations.grant(owner, {
    to: { type: "agent", id: "bot" },
    scopes: [],
    lifetime: "1 hour"
  })
  const { secret } = await ledger.tokens.create(owner, { principal: { type: "agent", id: "bot" }, lifetime: "1 hour" })
  const delegated = () => run("c.d", { ...agent, delegationId: id })
  expect([await run(), await run(), await delegated()]).toMatchObject(["ran", { rules: ["once"] }, "ran"])
  await ledger.tokens.authenticate(secret)

  const client = ledger.client(agent)
  const during = await client.run("e.f", {}, async ({ commandId, signal }) => {
    const before = await client.command({ id: commandId })
    ledger.passTime("2h")
    return [before.state, signal.aborted, (await client.command({ id: commandId })).state]
  })
  expect(during).toEqual(["claimed", false, "unknown"])
  expect([await run(), await delegated()]).toMatchObject(["ran", { reason: "DelegationExpired" }])
  await expect(ledger.tokens.authenticate(secret)).rejects.toThrow(/expired/)
  ledger.passTime("3h")
  expect(await run()).toMatchObject({ code: "APPROVAL_REQUIRED" })
})

it("works where a test has put a Date of its own", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date("2020-01-01") })
  onTestFinished(() => void vi.useRealTimers())
  const { ledger, run } = await ruled()
  await run()
  expect((await ledger.approve()).decidedAt).toMatch(/^2020-01-01/)
  expect(await run()).toBe("ran")
})
