import { describeOnServer, serverDatabase } from "@countersign/testing"
import { sql } from "drizzle-orm"
import { drizzle } from "drizzle-orm/node-postgres"
import { CamelCasePlugin, Kysely, PostgresDialect } from "kysely"
import pg from "pg"
import { expect, it, onTestFinished } from "vitest"
import type { TransactionClient } from "../promises.js"
import { entry, opened, recorded } from "./ledger.fixture.js"

const setUp = async () => {
  const databaseUrl = await serverDatabase()
  const pool = new pg.Pool({ connectionString: databaseUrl })
  onTestFinished(() => pool.end())
  await pool.query("create table things (id text)")
  return { pool, ledger: await opened({ databaseUrl }) }
}

const kysely = (pool: pg.Pool) =>
  new Kysely<{ things: { id: string } }>({ dialect: new PostgresDialect({ pool }), plugins: [new CamelCasePlugin()] })

type Change = (pool: pg.Pool, id: string, record: (client: TransactionClient) => Promise<unknown>) => Promise<unknown>

const libraries: Record<string, Change> = {
  pg: async (pool, id, record) => {
    const client = await pool.connect()
    try {
      await client.query("begin")
      await client.query("insert into things values ($1)", [id])
      await record(client)
      await client.query("commit")
    } finally {
      await client.query("rollback")
      client.release()
    }
  },
  drizzle: (pool, id, record) =>
    drizzle(pool).transaction(async (tx) => {
      await tx.execute(sql`insert into things values (${id})`)
      await record(tx)
    }),
  kysely: (pool, id, record) =>
    kysely(pool)
      .transaction()
      .execute(async (trx) => {
        await trx.insertInto("things").values({ id }).execute()
        await record(trx)
      })
}

describeOnServer("the caller's transaction", () => {
  it.each(Object.entries(libraries))("commits and rolls back a change with its entry on %s", async (_, change) => {
    const { pool, ledger } = await setUp()
    const keyed = { ...entry("kept"), idempotencyKey: "k", mutationDetail: { commandInputRef: "ref" } }
    let appended
    await change(pool, "kept", async (client) => {
      appended = (await ledger.append(keyed, { client })).entry
      expect(await ledger.append(keyed, { client })).toEqual({ entry: appended, replayed: true })
      const conflict = ledger.append({ ...keyed, summary: "other" }, { client })
      await expect(conflict).rejects.toMatchObject({ code: "IDEMPOTENCY_CONFLICT" })
      expect(await recorded(ledger)).toEqual([])
    })
    const undone = change(pool, "undone", async (client) => {
      await ledger.appendMany(Array(1500).fill(entry("undone")), { client })
      throw new Error("undo")
    })
    await expect(undone).rejects.toThrow("undo")

    expect((await ledger.list()).data).toEqual([appended])
    expect((await pool.query("select id from things")).rows).toEqual([{ id: "kept" }])
  })

  it("explains a failed Drizzle transaction without quoting the entry", async () => {
    const { pool, ledger } = await setUp()
    const failed = drizzle(pool).transaction(async (tx) => {
      await tx.execute(sql`select 1 / 0`).catch(() => {})
      await ledger.append(entry(), { client: tx })
    })
    await expect(failed).rejects.toMatchObject({ code: "UNAVAILABLE", reason: "Transaction" })
  })

  it("is not a pool, a whole database or anything else", async () => {
    const { pool, ledger } = await setUp()
    const refusal = { code: "INVALID_INPUT", field: "client" }
    for (const client of [pool, drizzle(pool), kysely(pool), null, "text", {}]) {
      await expect(ledger.append(entry(), { client: client as never })).rejects.toMatchObject(refusal)
    }
    await expect(drizzle(pool).transaction((tx) => ledger.append(entry(), tx as never))).rejects.toMatchObject(refusal)
    expect(await recorded(ledger)).toEqual([])
  })
})
