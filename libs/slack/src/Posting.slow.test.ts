import { setTimeout as sleep } from "node:timers/promises"
import { agent, approve, call, deny, describeOnServer, entries, query, scratchFolder } from "@countersign/testing"
import { slackButtons, start, user } from "@countersign/testing"
import { ApprovalService, defineTool, PayloadService } from "countersign"
import { Effect, Schema } from "effect"
import { expect, it } from "vitest"
import { keepWorking, pauses, runOnce, until, world } from "./slack.fixture.js"

const reads = entries({ actionName: "countersign.payload.read" })
const makeDue = query("update countersign.slack_cards set due_at = now()")
const refunding = call(agent(), "refund", { invoice: "i1", amount: 1500 })
const erase = Effect.flatMap(PayloadService, (it) => it.erase(user(), { subject: "invoice:i1" }))
const count = ({ calls }, method) => calls.filter((it) => it.method === method).length

it("follows a request through its votes, its run and its erasure, on the embedded database", async () => {
  const { run, ask, work, textOf, cardOf, slack } = await world({
    action: { policy: { quorum: 2 } },
    settings: { channels: [{ id: "C01", contents: true }, { id: "C02" }, { id: "C03", risk: "critical" }] },
    database: { dataDir: `${scratchFolder()}/data` }
  })
  const id = await ask()
  await work()
  expect(textOf(id)).toContain('{\n  "invoice": "i1",\n  "amount": 1500\n}')
  expect([slackButtons(cardOf(id)), slackButtons(cardOf(id, "C02"))]).toEqual([["approve", "deny"], ["deny"]])

  for (const [step, expected] of [
    [approve(id, user("ann")), "Votes: 1 of 2, user:ann"],
    [approve(id, user("bob")), "Approved, and not yet run"],
    [refunding, "Approved, and it succeeded"]
  ]) {
    await run(Effect.zipRight(step, runOnce))
    expect([textOf(id), textOf(id, "C02")]).toEqual([
      expect.stringContaining(expected),
      expect.stringContaining(expected)
    ])
  }
  expect(slackButtons(cardOf(id))).toEqual([])
  expect(textOf(id)).toContain('"amount"')
  expect(slack.calls.filter(({ body }) => body.includes("channel=C02") && body.includes("amount"))).toEqual([])
  expect(await run(reads)).toMatchObject([
    { approvalId: id, principalType: "system", sensitiveReadDetail: { decisionPolicy: "slack_channel:C01" } }
  ])

  await run(Effect.all([erase, runOnce, runOnce]))
  expect(textOf(id)).not.toContain("amount")
  expect([count(slack, "chat.postMessage"), count(slack, "chat.update")]).toEqual([2, 7])
})

it("posts a card that was put off while the database's clock was a day ahead", async () => {
  const { run, ask, work, cardOf } = await world()
  await work()
  const id = await ask()
  const tomorrow = "now() + interval '1 day'"
  await run(query(`insert into countersign.slack_lanes values ('post/C01', gen_random_uuid(), ${tomorrow})`))
  await work()
  await run(query(`update countersign.slack_cards set due_at = ${tomorrow}`))
  await run(query(`insert into countersign.workers values ('dead', ${tomorrow}, now(), '1 minute')`))
  await work()
  expect(cardOf(id)).toBeUndefined()

  await run(query("update countersign.slack_lanes set free_at = free_at - interval '30 seconds'"))
  await work()
  expect(cardOf(id)).toBeDefined()
})

it("shows an expiry and a withdrawal, and does not announce what is settled already", async () => {
  const { run, ask, work, textOf, slack } = await world({ action: { policy: { lifetime: "3 seconds" } } })
  await work()
  await run(deny(await ask({ amount: 3 })))
  const [expiring, withdrawn] = [await ask({ amount: 1 }), await ask({ amount: 2 })]
  await work()
  await run(
    Effect.flatMap(ApprovalService, (it) => it.cancel(user("bob"), { approvalId: withdrawn, comment: "Twice" }))
  )
  await sleep(3000)
  await work()
  expect(textOf(expiring)).toMatch(/^\*Expired/)
  expect(textOf(withdrawn)).toContain("Withdrawn by user:bob: Twice")
  expect(slack.messages).toHaveLength(2)
})

it("shows markup as it is, and nothing of a command that it cannot show whole", async () => {
  const refund = defineTool({
    name: "refund",
    description: "Refunds an invoice.",
    input: Schema.Struct({ invoice: Schema.String, amount: Schema.Int, note: Schema.String }),
    action: {
      name: "invoice.refund",
      targetType: "invoice",
      commandTargetField: "invoice",
      approval: "required",
      summary: "Refund {{ input.amount }}"
    },
    handler: () => Effect.void
  })
  const { run, ask, work, textOf, cardOf } = await world({ more: { tools: [refund] } })
  const [marked, long] = [await ask({ note: "<!here> ``` &lt; \u202e" }), await ask({ note: "x".repeat(30_000) })]
  await work()
  expect(textOf(marked)).toContain('"note": "<!here> ``` \\u0026lt; \\u202e"')
  expect(textOf(long)).toMatch(/Refund 1500\n[^]*The command is too long for a card/)
  expect(textOf(long)).not.toContain("xx")
  expect([marked, long].map((id) => slackButtons(cardOf(id)))).toEqual([["approve", "deny"], ["deny"]])
  const disclosed = async (approvalId) =>
    (await run(reads)).find((it) => it.approvalId === approvalId).sensitiveReadDetail.disclosedFieldSet
  expect([await disclosed(marked), await disclosed(long)]).toEqual([["command_input", "summary"], ["summary"]])
  await run(Effect.zipRight(erase, runOnce))
  expect(textOf(marked) + textOf(long)).not.toMatch(/here|Refund 1500/)
  expect(slackButtons(cardOf(marked))).toEqual(["deny"])
})

it("reminds in the card's thread, and gives a card to a channel that is told", async () => {
  const { run, ask, work, cardOf, slack } = await world({
    action: { policy: { escalation: [{ after: "2 seconds", tell: ["leads"] }] } },
    settings: {
      channels: [
        { id: "C01", name: "leads" },
        { id: "C02", name: "leads", events: ["approval.escalated"] }
      ]
    }
  })
  await work()
  const id = await ask()
  await work()
  expect(slack.messages).toHaveLength(1)
  await sleep(2000)
  await run(Effect.all([runOnce, runOnce]))
  expect(slack.messages.slice(1)).toMatchObject([
    { channel: "C01", thread_ts: cardOf(id).ts, text: expect.stringContaining("still needed. It has waited over 2s") },
    cardOf(id, "C02")
  ])
})

it.each([
  ["arrived", { status: 500, done: true }, 1, 1],
  ["did not arrive", { status: 500 }, 2, 1],
  ["was refused", { error: "not_in_channel" }, 2, 0]
])("ends with one card after a failed post that %s", async (_, fault, posts, searches) => {
  const { run, fail, ask, textOf, slack } = await world()
  const id = await ask()
  slack.failNext("chat.postMessage", fault)
  expect((await fail(runOnce)).message).toContain("chat.postMessage to C01")
  await run(Effect.all([makeDue, runOnce, deny(id, "No"), runOnce]))
  expect([slack.messages.length, count(slack, "chat.postMessage"), count(slack, "conversations.history")]).toEqual([
    1,
    posts,
    searches
  ])
  expect(textOf(id)).toContain("Denied by user:u1: No")
  expect(await run(reads)).toHaveLength(1)
})

it("waits as long as Slack asks, and lets go of a card that someone deleted", async () => {
  const { run, fail, ask, work, slack } = await world()
  const id = await ask()
  slack.failNext("chat.postMessage", { status: 429, retryAfter: 600 })
  await fail(runOnce)
  await work()
  expect(slack.messages).toEqual([])
  await run(
    Effect.zipRight(query("update countersign.slack_lanes set free_at = free_at - interval '600 seconds'"), runOnce)
  )
  expect(slack.messages.splice(0)).toHaveLength(1)
  await run(Effect.zipRight(deny(id), runOnce))
  expect(await run(query("select from countersign.slack_cards"))).toEqual([])
})

describeOnServer("three workers", () => {
  it("post a burst of 200 once each, and update them, within Slack's limits", async () => {
    const leastMillis = { "chat.postMessage": pauses.post, "chat.update": pauses.update }
    const app = await world({ mock: { leastMillis }, settings: { buttons: undefined, channels: [{ id: "C01" }] } })
    const { slack, config, database } = app
    const ids = await Promise.all(Array.from({ length: 200 }, (_, amount) => app.ask({ amount })))
    for (const worker of [app, await start(config, database), await start(config, database)]) await keepWorking(worker)
    await until(() => slack.messages.length >= 200)
    await app.run(Effect.forEach(ids.slice(0, 50), (id) => deny(id), { concurrency: 10 }))
    await until(() => slack.messages.filter(({ text }) => text.startsWith("Denied")).length === 50)
    expect(slack.messages.map(({ blocks }) => blocks[0].block_id).sort()).toEqual(ids.sort())
    expect(slack.calls.filter(({ status }) => status !== 200)).toEqual([])
    expect(slack.calls).toHaveLength(250)
  })
})
