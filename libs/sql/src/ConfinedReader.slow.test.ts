import { randomBytes } from "node:crypto"
import { agent, anEntry, describeOnServer, hold, refundTool, sqlOn, start } from "@countersign/testing"
import { ApprovalService, BackgroundWorker, Checkpoints, Countersign, LedgerStore, SearchService } from "countersign"
import { Effect, Stream } from "effect"
import { expect, it, vi } from "vitest"
import { Database } from "./index.js"
import { installWithRoles } from "./roles.fixture.js"

const install = async () => {
  const urls = await installWithRoles()
  const role = `acme_${randomBytes(4).toString("hex")}`
  await sqlOn(urls.admin, `create role ${role} login`)
  const change = async (statement: string) => {
    await sqlOn(urls.owner, statement)
    await Effect.runPromise(Countersign.migrate({ databaseUrl: urls.owner }))
  }
  const confine = () => change(`insert into countersign.confined_readers values ('${role}', 'acme')`)
  return { ...urls, role, change, confine, confined: Object.assign(new URL(urls.admin), { username: role }).href }
}

const record = (organizationId: string) =>
  Effect.flatMap(LedgerStore, ({ append }) => append(anEntry({ organizationId, summary: "A needle" })))

describeOnServer("a confined reader", () => {
  it("sees one organization in all that it can read, and tails it from a checkpoint of its own", async () => {
    const { app, reader, confined, role, confine } = await install()
    await confine()
    const writer = await start({ tools: [refundTool({ approval: "required" })] }, { databaseUrl: app })
    for (const organizationId of ["acme", "other"]) {
      await writer.run(record(organizationId))
      await writer.run(hold(agent("a1", { organizationId }), "refund", { invoice: "i1", amount: 1 }))
    }
    await writer.run(Effect.flatMap(BackgroundWorker, ({ runOnce }) => runOnce))

    const readable = await sqlOn<{ name: string }>(
      confined,
      `select relname as name from pg_class where relnamespace = 'countersign'::regnamespace and relkind in ('r', 'v')
       and has_table_privilege(oid, 'select') and relname not in ('migrations', 'compatibility', 'timeline')`
    )
    const seen: Array<string> = []
    for (const { name } of readable) {
      const rows = await sqlOn(confined, `select * from countersign.${name}`)
      expect(rows.filter((row) => row.organization_id !== "acme")).toEqual([])
      if (rows.length > 0) seen.push(name)
    }
    expect(seen.sort()).toEqual(["approvals", "entries", "search_words"])
    expect(await sqlOn(reader, "select from countersign.approvals")).toHaveLength(2)

    const { run, fail } = await start({}, { databaseUrl: confined })
    const [ledger, checkpoints, approvals, search] = await run(
      Effect.all([LedgerStore, Checkpoints, ApprovalService, SearchService])
    )
    expect([...(await run(Stream.runCollect(ledger.tail())))]).toMatchObject(Array(2).fill({ organizationId: "acme" }))
    for (const [organizationId, count] of [["acme", 1] as const, ["other", 0] as const]) {
      expect((await run(approvals.list({ organizationId }))).data).toHaveLength(count)
      expect((await run(search.search({ organizationId, text: "needle" }))).data).toHaveLength(count)
    }

    const consume = (name: string) => checkpoints.consume({ name }, () => Effect.void)
    expect(await run(consume(`${role}/audit`))).toBe(2)
    await writer.run(Effect.all([record("acme"), record("other")]))
    expect(await run(consume(`${role}/audit`))).toBe(1)
    for (const name of ["search", "future-exporter"]) {
      expect((await fail(consume(name))).message).toContain("starts with its role's name")
    }
    expect(await sqlOn(confined, "update countersign.checkpoints set updated_at = now() returning name")).toEqual([
      { name: `${role}/audit` }
    ])
    await expect(sqlOn(confined, "update countersign.checkpoints set name = 'taken'")).rejects.toThrow("row-level")
    expect((await fail(record("acme"))).message).toContain("permission denied")
  })

  it("leaves others their indexes, and can be moved and removed", async () => {
    const { app, reader, admin, confined, role, confine, change } = await install()
    await sqlOn(
      admin,
      `insert into countersign.entries (id, organization_id, status, action_name, principal_type, principal_id, target_type, target_id)
       select gen_random_uuid(), case when n = 1 then 'other' else 'acme' end,
         (case when n % 500 = 0 then 'denied' else 'succeeded' end)::countersign.entry_status, 'a' || n % 3, 'user', 'u', 't', n
       from generate_series(1, 3000) as n; analyze countersign.entries`
    )
    const { run } = await start({}, { databaseUrl: app })
    const [ledger, sent] = [await run(LedgerStore), vi.spyOn(await run(Database), "arrays")]
    for (const filter of [{}, { status: "denied" }, { targetId: "7" }, { actionName: "b*" }] as const) {
      await run(ledger.list({ organizationId: "acme", ...filter }))
    }
    await run(Stream.runHead(ledger.tail()))
    const explain = (url: string) =>
      Promise.all(sent.mock.calls.map(([text, values]) => sqlOn(url, `explain (costs off) ${text}`, [...values])))
    const scansOf = (plans: unknown) => JSON.stringify(plans).match(/using \w+|Seq Scan|Filter/g)
    await sqlOn(admin, `create role ${role}_app login bypassrls in role countersign_app`)
    const plans = async () => [
      scansOf(await explain(app)),
      scansOf(await explain(reader)),
      await explain(app.replace("countersign_app", `${role}_app`))
    ]
    const secured = "select from pg_class where relnamespace = 'countersign'::regnamespace and relrowsecurity"
    const before = await plans()
    expect(await sqlOn(admin, secured)).toEqual([])
    await confine()
    expect(await plans()).toEqual(before)

    const organizations = "select organization_id as id from countersign.entries"
    await change("update countersign.confined_readers set organization_id = 'other'")
    expect(await sqlOn(confined, organizations)).toEqual([{ id: "other" }])
    await change("delete from countersign.confined_readers")
    await expect(sqlOn(confined, organizations)).rejects.toThrow("permission denied")
    expect(await sqlOn(admin, secured)).toEqual([])
  })

  it("cannot be a role that could get around it", async () => {
    const { admin, owner, role } = await install()
    await sqlOn(admin, `grant countersign_reader to ${role}; create role "${role}/x"`)
    for (const name of [role, `"${role}/x"`, "countersign_app", "countersign_owner", new URL(admin).username]) {
      const insert = sqlOn(owner, "insert into countersign.confined_readers values ($1, 'acme')", [name])
      await expect(insert).rejects.toThrow("cannot be confined")
    }
  })
})
