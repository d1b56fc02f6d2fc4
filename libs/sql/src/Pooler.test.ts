import { describeOnServer, findPgBouncer, serverDatabase, sqlOn, throughPgBouncer } from "@countersign/testing"
import { Countersign } from "countersign"
import { Effect } from "effect"
import { it } from "vitest"
import { expectStoryToHold, storyTable } from "./story.fixture.js"

describeOnServer("PgBouncer in transaction mode", () => {
  it("gives the same results as a direct connection", async ({ skip }) => {
    if (findPgBouncer() === undefined && !process.env.CI) {
      console.warn("PgBouncer is not installed, so the pooler test is skipped.")
      skip("PgBouncer is not installed")
    }
    const databaseUrl = await throughPgBouncer(await serverDatabase({ migrated: false }))
    const migrate = Countersign.migrate({ databaseUrl })
    await Effect.runPromise(Effect.all([migrate, migrate], { concurrency: "unbounded" }))
    await sqlOn(databaseUrl, storyTable)
    await expectStoryToHold(databaseUrl)
  })
})
