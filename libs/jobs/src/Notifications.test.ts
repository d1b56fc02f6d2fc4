import { agent, deny, hold, query, receiver, refundTool, start, webhookSecret } from "@countersign/testing"
import { BackgroundWorker, JobService } from "countersign"
import { Effect } from "effect"
import { Webhook } from "standardwebhooks"
import { expect, it } from "vitest"

const runOnce = Effect.flatMap(BackgroundWorker, (worker) => worker.runOnce)
const tools = [refundTool({ approval: "required" })]
const publicUrl = "https://countersign.invalid/ledger/"

it("tells each receiver of a pending request, and tries again only the one that failed", async () => {
  let down = true
  const { url, received } = await receiver((response, { path }) =>
    response.writeHead(down && path === "/flaky" ? 429 : 200, { "retry-after": "600" }).end()
  )
  // The process that opens the requests knows of no receiver.
  const caller = await start({ tools })
  const notifications = [
    { url: `${url}/ours`, secret: webhookSecret },
    { url: `${url}/flaky`, secret: webhookSecret },
    { url: `${url}/slack`, format: "slack" as const },
    { url: `${url}/acme`, secret: webhookSecret, organizationId: "acme" }
  ]
  const { run, fail } = await start({ notifications, publicUrl }, caller.database)
  const invoice = "<!channel> *now* <https://evil.invalid|Review>\n& \u202e"
  const id = await caller.run(hold(agent(), "refund", { invoice, amount: 987654321 }))
  await caller.run(deny(await caller.run(hold(agent(), "refund", { invoice: "settled", amount: 1 }))))
  const to = (path: string) => received.filter((request) => request.path === path)

  expect((await fail(runOnce)).message).toContain("answered with status 429")
  expect(received.map(({ path }) => path).sort()).toEqual(["/flaky", "/ours", "/slack"])
  const link = `https://countersign.invalid/ledger/#/approvals/${id}`
  const [ours] = to("/ours")
  expect(new Webhook(webhookSecret).verify(ours!.body, ours!.headers)).toMatchObject({
    type: "approval.requested",
    data: { approvalId: id, actionName: "invoice.refund", targetId: invoice, url: link }
  })
  const [section] = JSON.parse(to("/slack")[0]!.body).blocks
  expect(section.text.text).toBe(`*Approval needed.* <${link}|Review the request>`)
  expect(section.fields[1]).toEqual({
    type: "plain_text",
    emoji: false,
    text: "Target: invoice &lt;!channel&gt; *now* &lt;https://evil.invalid|Review&gt;\\u{a}&amp; \\u{202e}"
  })
  expect(JSON.stringify(received)).not.toContain("987654321")

  const { data } = await run(Effect.flatMap(JobService, (jobs) => jobs.list({ status: "retrying" })))
  expect(data).toHaveLength(1)
  expect(JSON.stringify(data)).not.toContain("flaky")
  expect(Date.parse(data[0]!.runAt) - Date.parse(data[0]!.createdAt)).toBeGreaterThan(600_000)

  const makeDue = query("update countersign_jobs._private_jobs set run_at = now() where attempts > 0")
  await run(makeDue)
  await fail(runOnce)
  expect(to("/flaky").map(({ headers }) => headers["webhook-id"])).toEqual([`${id}_requested`, `${id}_requested`])

  down = false
  await caller.run(deny(id))
  await run(Effect.zipRight(makeDue, runOnce))
  expect(received).toHaveLength(4)
  expect(await run(query("select distinct task_identifier as task from countersign_jobs.jobs"))).toEqual([
    { task: "expire_approval" }
  ])
})

it("does not start to work without a secret to sign with", async () => {
  const { fail } = await start({ notifications: [{ url: "http://127.0.0.1:1/", secret: "short" }], publicUrl })
  expect((await fail(runOnce)).message).toMatch(/^notifications\[0\]: A webhook needs a secret/)
})
