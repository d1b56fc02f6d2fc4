import {
  agent,
  hold,
  refundTool,
  anEntry,
  connectTo,
  describeOnServer,
  serverDatabase,
  sqlOn,
  start
} from "@countersign/testing"
import { SqlClient } from "@effect/sql/SqlClient"
import { BackgroundWorker, Countersign } from "countersign"
import { openLedger } from "countersign/promises"
import { drizzle } from "drizzle-orm/node-postgres"
import { Effect, Stream } from "effect"
import { Kysely, PostgresDialect } from "kysely"
import pg from "pg"
import { expect, it, onTestFinished, vi } from "vitest"
import { Database } from "./Database.js"

/** As if the host had set a parser for every type but text. */
const setHostParsers = () => {
  const parsers = vi
    .spyOn(pg.types, "getTypeParser")
    .mockImplementation((oid) => (text) => (oid === 25 ? text : { host: text }))
  onTestFinished(() => parsers.mockRestore())
}

describeOnServer("type parsers", () => {
  it.each(["hex", "escape"])("of ours read what pg's own do, with bytes in %s", async (output) => {
    const databaseUrl = `${await serverDatabase()}?options=-c%20bytea_output%3D${output}`
    const { run } = await start({}, { databaseUrl })
    const values = [
      "true",
      "'\\x005c41ff'::bytea",
      "1::int2",
      "-2",
      "3::int8",
      "'-Infinity'::float8",
      "1.5::float4",
      `'a"b,\\'::text`,
      `'{"a":[1]}'::json`,
      `'"b"'::jsonb`,
      `'${crypto.randomUUID()}'::uuid`,
      "'2026-01-02 03:04:05.678+02'::timestamptz"
    ]
    const text = `select ${values.map((value, at) => `${value} as one${at}, array[${value}, null] as many${at}`)}`
    expect(await run(Effect.flatMap(Database, ({ query }) => query(text)))).toEqual(await sqlOn(databaseUrl, text))
  })

  it("of the host's apply to its queries, and to none of ours", async () => {
    const databaseUrl = await serverDatabase()
    setHostParsers()
    await Effect.runPromise(Countersign.migrate({ databaseUrl }))
    const { run } = await start({ tools: [refundTool({ approval: "required" })] }, { databaseUrl })
    const sql = await run(SqlClient)
    const theirs = [{ n: { host: "1" } }]
    expect(await run(sql`select 1 as n`)).toEqual(theirs)
    expect([...(await run(Stream.runCollect(sql`select 1 as n`.stream)))]).toEqual(theirs)

    const ledger = await openLedger({ databaseUrl })
    const pool = new pg.Pool({ connectionString: databaseUrl })
    onTestFinished(() => Promise.all([ledger.close(), pool.end()]).then(() => {}))
    const record = async (client, key) => {
      const entry = anEntry({ idempotencyKey: key })
      const attachments = [{ payloadKind: "note", contents: { a: 1 } }]
      const first = await ledger.append(entry, { client, attachments })
      expect(await ledger.append(entry, { client, attachments })).toEqual({ entry: first.entry, replayed: true })
      const plain = await ledger.append(anEntry({ principalType: "user", principalId: "u" }), { client })
      const reversal = { entryId: plain.entry.id, outcome: "full" }
      await ledger.reversals.record({ userId: "u" }, reversal, { client })
      return plain.entry
    }
    const client = await connectTo(databaseUrl)
    await client.query("begin")
    const entries = [await record(client, "pg")]
    await client.query("commit")
    entries.push(await drizzle(pool).transaction((tx) => record(tx, "drizzle")))
    entries.push(
      await new Kysely({ dialect: new PostgresDialect({ pool }) }).transaction().execute((trx) => record(trx, "kysely"))
    )
    for (const entry of entries) expect(await ledger.get(entry.id)).toEqual(entry)
    expect((await ledger.list({ targetType: "booking" })).data).toEqual(expect.arrayContaining(entries))

    await run(hold(agent(), "refund", { invoice: "i", amount: 1 }))
    const due = sql`select from countersign_jobs.jobs where run_at <= now()`
    expect(await run(due)).toHaveLength(1)
    await run((await run(BackgroundWorker)).runOnce)
    expect(await run(due)).toEqual([])
  })
})
