import { agent, call, describeOnServer, query, runFixture, serverDatabase } from "@countersign/testing"
import { expect, it } from "vitest"
import { office } from "./office.fixture.js"
import { people } from "./people.fixture.js"

describeOnServer("created commands under load", () => {
  it.each(["read committed", "serializable"])("make one row from 32 calls in 4 processes at %s", async (level) => {
    const { run, database } = await office()
    await run(query("create table ready (id serial)"))
    await run(
      query(
        `alter database ${new URL(database.databaseUrl).pathname.slice(1)} set default_transaction_isolation = '${level}'`
      )
    )
    const fixture = new URL("./createPeople.fixture.ts", import.meta.url)
    const processes = await Promise.all([1, 2, 3, 4].map(() => runFixture(fixture, database)))
    const results = processes.flatMap(({ stdout }) => JSON.parse(stdout))
    expect(await run(people)).toEqual(["Ada"])
    expect(results.map(({ value }) => value.id)).toEqual(Array(32).fill("1"))
    expect(results.filter(({ replayed }) => !replayed)).toHaveLength(1)
  })

  it("reads no more of the ledger when the principal has made 100,000 before", async () => {
    // One connection, which reports its counts when it is told to.
    const { run } = await office({}, { databaseUrl: await serverDatabase(), maxConnections: 1 })
    await run(query("alter table countersign.entries set (autovacuum_enabled = off)"))
    const pagesSoFar = async () => {
      await run(query("select pg_stat_force_next_flush()"))
      const pages = "heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit"
      return (await run(query(`select sum(${pages})::int from pg_statio_user_tables`)))[0].sum
    }
    const pagesOfCallAndReplay = async (idempotencyKey) => {
      const before = await pagesSoFar()
      for (const replayed of [false, true]) {
        expect(await run(call(agent(), "create_person", { name: "Ada" }, { idempotencyKey }))).toMatchObject({
          replayed
        })
      }
      return (await pagesSoFar()) - before
    }

    const first = await pagesOfCallAndReplay("first")
    await run(
      query(`insert into countersign.entries (id, action_name, principal_type, principal_id, target_type, target_id,
               idempotency_scope, idempotency_key, stream, stream_version)
             select gen_random_uuid(), 'person.create', 'agent', 'a1', 'person', n, 'countersign.command', n, 'command/' || n, 1
             from generate_series(1, 100000) as n`)
    )
    // Each index has grown by a level or two. Reading the principal's entries, or one index, would take many hundreds.
    expect(await pagesOfCallAndReplay("next")).toBeLessThan(2 * first)
  })
})
