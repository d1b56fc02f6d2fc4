import { agent, approve, hold, refundTool, start } from "@countersign/testing"
import { describeOnServer, findPgBouncer, serverDatabase, sqlOn, throughPgBouncer } from "@countersign/testing"
import { ApprovalService, Countersign } from "countersign"
import { Effect } from "effect"
import { beforeEach, expect, it } from "vitest"
import { expectStoryToHold, storyTable } from "./story.fixture.js"

describeOnServer("PgBouncer in transaction mode", () => {
  beforeEach(({ skip }) => {
    if (findPgBouncer() === undefined && !process.env.CI) {
      console.warn("PgBouncer is not installed, so the pooler test is skipped.")
      skip("PgBouncer is not installed")
    }
  })

  it("gives the same results as a direct connection", async () => {
    const databaseUrl = await throughPgBouncer(await serverDatabase({ migrated: false }))
    const migrate = Countersign.migrate({ databaseUrl })
    await Effect.runPromise(Effect.all([migrate, migrate], { concurrency: "unbounded" }))
    await sqlOn(databaseUrl, storyTable)
    await expectStoryToHold(databaseUrl)
  })

  it("wakes more waiters than there are sessions, for decisions that are made elsewhere", async () => {
    const databaseUrl = await serverDatabase()
    const direct = await start({ tools: [refundTool({ approval: "required" })] }, { databaseUrl })
    const { run } = await start({}, { databaseUrl: await throughPgBouncer(databaseUrl) })
    const { wait } = await run(ApprovalService)
    const ask = (amount) => direct.run(hold(agent(), "refund", { invoice: "i1", amount }))
    const ids = await Promise.all(Array.from({ length: 30 }, (_, at) => ask(at)))
    const waiting = ids.map((id) => run(wait(id, { timeout: "1 hour" })))
    expect(await run(wait(ids[0], { timeout: "400 millis" }))).toMatchObject({ status: "pending" })
    for (const id of ids) await direct.run(approve(id))
    expect(await Promise.all(waiting)).toMatchObject(ids.map((id) => ({ id, status: "approved" })))
  })
})
