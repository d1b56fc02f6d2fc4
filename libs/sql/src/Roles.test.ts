import { anEntry, describeOnServer, serverDatabase, sqlOn, start, user } from "@countersign/testing"
import { Checkpoints, Countersign, LedgerStore, Projections } from "countersign"
import { openLedger } from "countersign/promises"
import { Effect, Stream } from "effect"
import { beforeAll, expect, it, onTestFinished } from "vitest"
import { installWithRoles, script } from "./roles.fixture.js"
import { expectStoryToHold, storyTable } from "./story.fixture.js"

describeOnServer("database roles", () => {
  let urls: Awaited<ReturnType<typeof installWithRoles>>

  beforeAll(async () => {
    urls = await installWithRoles()
    // Running the file by hand must succeed too, and take back what was granted by hand.
    await sqlOn(urls.owner, "grant all on countersign.entries, countersign.payloads to countersign_app")
    // As `pg_restore --no-acl` leaves them.
    await sqlOn(
      urls.owner,
      `revoke all on countersign.compatibility, countersign.floor_server from public;
       grant execute on function countersign.enqueue to public`
    )
    await sqlOn(urls.owner, script("grants"))
  })

  it("lets only the application add a job", async () => {
    await expect(sqlOn(urls.reader, "select countersign.enqueue('a', '{}', null)")).rejects.toThrow("permission denied")
  })

  it("lets the application run the gate and the worker", async () => {
    await sqlOn(urls.admin, `${storyTable}; grant select, insert on effects to countersign_app`)
    await expectStoryToHold(urls.app)
  })

  it("lets the application do an operator's work", async () => {
    const ledger = await openLedger({ databaseUrl: urls.app, masterKey: Buffer.alloc(32).toString("base64") })
    onTestFinished(ledger.close)
    const [owner, to] = [user("u1", { scopes: ["orders"] }), { type: "agent", id: "a1" } as const]
    const attachments = [{ payloadKind: "text", contents: "gone", subjects: ["person:1"] }]
    const { entry } = await ledger.append(anEntry(), { attachments })
    const hold = { subject: "person:1", reason: "A dispute" }
    await ledger.payloads.hold(owner, hold)
    await ledger.payloads.release(owner, hold)
    expect(await ledger.payloads.erase(owner, { subject: "person:1" })).toMatchObject({ erased: 1 })
    await ledger.reversals.record(owner, { entryId: entry.id, outcome: "full" })
    const { id: delegationId } = await ledger.delegations.grant(owner, { to, scopes: ["orders"] })
    await ledger.delegations.revoke(owner, { delegationId })
    const { id: tokenId } = await ledger.tokens.create(owner, { principal: to })
    await ledger.tokens.revoke(owner, { tokenId })
    await ledger.envelopes.openSession(owner, { workerSession: "w", task: "t", secrets: "s", leaseGeneration: 1 })
    await ledger.worker.runOnce()
    expect(await ledger.proofs.verify()).toMatchObject({ ok: true })

    await sqlOn(urls.admin, "delete from countersign.tokens")
    const { run } = await start({}, { databaseUrl: urls.app })
    const repaired = await run(Effect.flatMap(Projections, ({ rebuild }) => Stream.runCollect(rebuild)))
    expect([...repaired]).toMatchObject([{ projection: "tokens", problem: "missing" }])
  })

  it("lets the reader list, tail and keep a checkpoint, but not append", async () => {
    const { run, fail } = await start({}, { databaseUrl: urls.reader })
    const [ledger, checkpoints] = await run(Effect.all([LedgerStore, Checkpoints]))
    const app = await start({}, { databaseUrl: urls.app })
    const filter = { targetId: "read" }
    for (const count of [1, 2]) {
      await app.run(Effect.flatMap(LedgerStore, ({ append }) => append(anEntry(filter))))
      expect((await run(ledger.list(filter))).data).toHaveLength(count)
      expect(await run(checkpoints.consume({ name: "audit", filter }, () => Effect.void))).toBe(1)
    }
    expect((await fail(ledger.append(anEntry()))).message).toContain("permission denied")
  })

  it.each([
    ["app", "update countersign.entries set summary = ''"],
    ["app", "delete from countersign.entries"],
    ["app", "truncate countersign.entries"],
    ["app", "alter table countersign.entries disable trigger append_only"],
    ["app", "select setval('countersign.floor', 1)"],
    ["app", "delete from countersign.payloads"],
    ["app", "delete from countersign.migrations"],
    ["app", "create table countersign.more ()"],
    ["reader", "select from countersign.payloads"],
    ["reader", "update countersign.approvals set status = 'approved'"],
    ["reader", "select countersign.enqueue('task', '{}', null)"],
    ["reader", "select from countersign_jobs.jobs"]
  ] as const)("refuses the %s: %s", async (role, statement) => {
    await expect(sqlOn(urls[role], statement)).rejects.toThrow(/permission denied|must be owner/)
  })

  it("leaves no table out of grants.sql", async () => {
    const forgotten = `select tablename from pg_tables where schemaname = 'countersign'
      and not has_table_privilege('countersign_app', format('%I.%I', schemaname, tablename), 'select')`
    expect(await sqlOn(urls.admin, forgotten)).toEqual([])
  })

  it("applies the grants with each migration, and leaves them alone when the application migrates", async () => {
    const { owner, app } = await installWithRoles()
    await sqlOn(owner, "revoke select on countersign.migrations from countersign_app")
    await expect(start({}, { databaseUrl: app })).rejects.toThrow("`countersign migrate` applies infra/grants.sql")
    for (const databaseUrl of [owner, app]) await Effect.runPromise(Countersign.migrate({ databaseUrl }))
    await start({}, { databaseUrl: app })
  })

  it("keeps the rights that a newer version has given", async () => {
    const { owner, app } = await installWithRoles()
    await sqlOn(
      owner,
      `create table countersign.later (); grant select on countersign.later to countersign_app;
       insert into countersign.migrations (version, name, checksum, oldest_code) values (9999, 'later.sql', '', 1)`
    )
    await Effect.runPromise(Countersign.migrate({ databaseUrl: owner }))
    expect(await sqlOn(app, "select from countersign.later")).toEqual([])
  })

  it("gives nothing to the roles in another database of the same server", async () => {
    const databaseUrl = await serverDatabase()
    await Effect.runPromise(Countersign.migrate({ databaseUrl }))
    const app = Object.assign(new URL(databaseUrl), { username: "countersign_app" }).href
    await expect(sqlOn(app, "select from countersign.entries")).rejects.toThrow("permission denied")
  })
})
