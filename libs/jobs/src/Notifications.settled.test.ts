import { setTimeout as sleep } from "node:timers/promises"
import { withdrawAction } from "@countersign/approvals"
import { Database } from "@countersign/sql"
import { agent, approve, call, createRefunds, deny, entries, hold, query, receiver } from "@countersign/testing"
import { refundTool, start, user, webhookSecret as secret } from "@countersign/testing"
import { ApprovalService, BackgroundWorker, JobService } from "countersign"
import { Effect, TestClock, TestContext } from "effect"
import { Webhook } from "standardwebhooks"
import { expect, it } from "vitest"
import { followSettled, notifySettled } from "./Notifications.js"

const runOnce = Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce)
const publicUrl = "https://countersign.invalid"
const events = ["approved", "denied", "cancelled", "superseded", "expired"].map((status) => `approval.${status}`)
const links = { correlationId: "order-7", workflowRunId: "run-1", workflowStepId: "step-2" }
const requester = { callerType: "workflow", workflowPrincipalId: "w1", ...links } as const
const refund = (amount = 987654321) => [requester, "refund", { invoice: "i1", amount }] as const
const required = (policy = {}) => ({ tools: [refundTool({ approval: "required", policy })] })
const ruled = (quorum) => ({
  tools: [refundTool()],
  rules: { rules: [{ name: "all", action: "*", then: "hold", policy: { quorum } }] }
})
const cancel = (approvalId, by) => Effect.flatMap(ApprovalService, (approvals) => approvals.cancel(by, { approvalId }))
const jobsOf = (task) =>
  query(
    `select payload as ids from countersign_jobs._private_jobs as j, countersign_jobs._private_tasks as t
     where t.id = j.task_id and t.identifier = $1`,
    [task]
  )

/** An application with one request, and a worker in which alone the receivers are configured. */
const open = async (config = required(), receivers = [{ path: "/", secret, events }], answer = undefined) => {
  const { url, received } = await receiver(answer)
  const app = await start(config)
  const notifications = receivers.map(({ path, ...rest }) => ({ url: url + path, ...rest }))
  const worker = await start({ notifications, publicUrl }, app.database)
  const id = await app.run(hold(...refund()))
  const verified = () => received.map(({ body, headers }) => new Webhook(secret).verify(body, headers))
  return { ...app, id, worker, received, verified, settings: { notifications, publicUrl } }
}

const brief = required({ lifetime: "50 millis" })
const system = { type: "system" }

it.each([
  [
    "the vote that meets the quorum",
    required({ quorum: 2 }),
    ({ run, id }) => run(Effect.zipRight(approve(id), approve(id, user("u2", { correlationId: "another" })))),
    { status: "approved", by: { type: "user", id: "u2" } }
  ],
  ["a denial", required(), ({ run, id }) => run(deny(id, "Not 987654321.")), { status: "denied", by: { id: "u1" } }],
  ["its requester", required(), ({ run, id }) => run(cancel(id, requester)), { status: "cancelled", by: { id: "w1" } }],
  ["staff", required(), ({ run, id }) => run(cancel(id, user())), { status: "cancelled", by: { id: "u1" } }],
  [
    "a new policy",
    required(),
    ({ database }) => start(required({ quorum: 2 }), database),
    { status: "superseded", by: system }
  ],
  ["new rules", ruled(1), ({ database }) => start(ruled(2), database), { status: "superseded", by: system }],
  [
    "the withdrawal of its action",
    required(),
    ({ run }) => run(withdrawAction(user(), { deployment: "default", name: "invoice.refund", version: "v1" })),
    { status: "superseded", by: system }
  ],
  [
    "a standing approval",
    required({ standing: { for: "1 hour", uses: 5 } }),
    async ({ run }) => {
      const input = { approvalId: await run(hold(...refund(1))), confirmed: true, standing: { for: "1 hour" } }
      await run(Effect.flatMap(ApprovalService, (approvals) => approvals.approve(user(), input)))
      await run(Effect.zipRight(createRefunds, call(...refund())))
    },
    { status: "superseded", by: system }
  ],
  ["the worker's expiry", brief, () => sleep(60), { status: "expired", by: system }],
  [
    "a call that finds it expired",
    brief,
    ({ run }) => run(Effect.delay(hold(...refund()), 60)),
    { status: "expired", by: system }
  ]
])("posts once, with the requester's links, when a request is settled by %s", async (_, config, settle, expected) => {
  const world = await open(config)
  const { id, run, worker, received, verified } = world
  await settle(world)
  await worker.run(runOnce)

  const entry = (await run(entries({ approvalId: id }))).find(({ status }) => status === expected.status)
  expect(verified().filter(({ data }) => data.approvalId === id)).toMatchObject([
    {
      type: `approval.${expected.status}`,
      timestamp: entry.occurredAt,
      data: { ...links, ...expected, previousStatus: "pending", entryId: entry.id, actionName: "invoice.refund" }
    }
  ])
  expect(JSON.stringify(received)).not.toContain("987654321")
})

it("tells each receiver only what it asked for", async () => {
  const { id, run, worker, received } = await open(required(), [
    { path: "/as-before", secret },
    { path: "/both", secret, events: ["approval.requested", "approval.denied"] },
    { path: "/approved", secret, events: ["approval.approved"] },
    { path: "/acme", secret, events, organizationId: "acme" },
    { path: "/slack", format: "slack", events }
  ])
  const news = async () => {
    await worker.run(runOnce)
    return Object.fromEntries(received.splice(0).map(({ path, body }) => [path, JSON.parse(body)]))
  }
  const requested = await news()
  expect(Object.keys(requested).sort()).toEqual(["/as-before", "/both"])
  expect(Object.keys(requested["/as-before"].data).join(" ")).toBe(
    "approvalId organizationId actionName actionVersion targetType targetId risk requestedBy assignee reasonCode " +
      "quorum rules expiresAt url"
  )

  await run(deny(id, undefined, user("<!channel>")))
  const denied = await news()
  expect(Object.keys(denied).sort()).toEqual(["/both", "/slack"])
  const [{ text, fields }] = denied["/slack"].blocks
  expect(text.text).toBe(`*Request denied.* <${publicUrl}/#/approvals/${id}|See the request>`)
  expect(fields.at(-1)).toMatchObject({ type: "plain_text", text: "By: user:&lt;!channel&gt;" })
})

it("repeats an event unchanged under one id, whatever has happened since, and gives the next another", async () => {
  let status = 500
  const { id, run, worker, received, verified, settings } = await open(undefined, undefined, (response) =>
    response.writeHead(status).end()
  )
  await run(approve(id))
  const [{ ids }] = await run(jobsOf("approval_settled"))
  await worker.fail(runOnce)

  status = 200
  await run(cancel(id, user()))
  // As after a worker that died before its job was marked as done.
  await run(followSettled(settings, ids))
  await run(query("update countersign_jobs._private_jobs set run_at = now() where attempts > 0"))
  await worker.run(runOnce)

  const bodiesOf = (event) =>
    received.filter(({ headers }) => headers["webhook-id"] === `${id}_${event}`).map(({ body }) => body)
  expect(bodiesOf("approved")).toEqual(Array(3).fill(received[0].body))
  expect(bodiesOf("cancelled")).toHaveLength(1)
  expect(
    verified()
      .map(({ data }) => `${data.previousStatus} to ${data.status}`)
      .sort()
  ).toEqual(["approved to cancelled", ...Array(3).fill("pending to approved")])
})

it("adds one job of ids with the entry that settles, under a task that the first release does not take", async () => {
  const { run, fail } = await start(required({ quorum: 2 }))
  const tasks = query("select task_identifier as task from countersign_jobs.jobs order by id")
  const id = await run(Effect.zipRight(createRefunds, hold(agent(), "refund", { invoice: "i1", amount: 1 })))
  await run(approve(id))
  await fail((await run(Database)).transaction(Effect.zipRight(deny(id), Effect.fail("undone"))))
  expect(await run(tasks)).toEqual([{ task: "approval_opened" }])

  await run(Effect.replicateEffect(approve(id, user("u2")), 4, { concurrency: 4 }))
  await run(call(agent(), "refund", { invoice: "i1", amount: 1 }))
  expect(await run(tasks)).toEqual([{ task: "approval_opened" }, { task: "approval_settled" }])
  const entry = (await run(entries({ approvalId: id }))).find(({ status }) => status === "approved")
  expect(await run(jobsOf("approval_settled"))).toEqual([
    { ids: { approvalId: id, organizationId: "default", entryId: entry.id } }
  ])
})

it("leaves a post to the worker that knows its receiver, and drops it after a day", async () => {
  const { id, run, fail, settings } = await open()
  await run(deny(id))
  await run(followSettled(settings, (await run(jobsOf("approval_settled")))[0].ids))
  expect((await fail(runOnce)).message).toContain("not in this worker's configuration")
  const { data } = await run(Effect.flatMap(JobService, (jobs) => jobs.list({ status: "retrying" })))
  expect(data).toMatchObject([{ task: "notify_settled" }])

  const after = (hours) =>
    TestClock.setTime(Date.now() + hours * 3_600_000).pipe(
      Effect.zipRight(notifySettled({ notifications: [], publicUrl }, data[0].ids)),
      Effect.isSuccess,
      Effect.provide(TestContext.TestContext)
    )
  expect([await run(after(23)), await run(after(25))]).toEqual([false, true])
})
