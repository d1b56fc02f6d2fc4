import { migrate, openLedger } from "countersign/promises"
import { eq } from "drizzle-orm"
import { drizzle } from "drizzle-orm/node-postgres"
import { pgTable, text } from "drizzle-orm/pg-core"
import { Kysely, PostgresDialect } from "kysely"
import pg from "pg"

const databaseUrl = process.env.DATABASE_URL
await migrate({ databaseUrl })
const ledger = await openLedger({ databaseUrl })

const shipped = (orderId: string) =>
  ({
    actionName: "order.ship",
    principalType: "user",
    principalId: "maria",
    targetType: "order",
    targetId: orderId
  }) as const

const pool = new pg.Pool({ connectionString: databaseUrl })
await pool.query("create table orders (id text primary key, status text not null default 'paid')")
await pool.query("insert into orders (id) values ('ord_1'), ('ord_2'), ('ord_3')")

const client = await pool.connect()
try {
  await client.query("begin")
  await client.query("update orders set status = 'shipped' where id = $1", ["ord_1"])
  await ledger.append(shipped("ord_1"), { client })
  await client.query("commit")
} catch (error) {
  await client.query("rollback")
  throw error
} finally {
  client.release()
}

const orders = pgTable("orders", { id: text().primaryKey(), status: text().notNull() })
const db = drizzle(pool)

await db.transaction(async (tx) => {
  await tx.update(orders).set({ status: "shipped" }).where(eq(orders.id, "ord_2"))
  await ledger.append(shipped("ord_2"), { client: tx })
})

const kysely = new Kysely<{ orders: { id: string; status: string } }>({ dialect: new PostgresDialect({ pool }) })

await kysely.transaction().execute(async (trx) => {
  await trx.updateTable("orders").set({ status: "shipped" }).where("id", "=", "ord_3").execute()
  await ledger.append(shipped("ord_3"), { client: trx })
})

for await (const entry of ledger.tail({ filter: { targetType: "order" } })) {
  console.log(entry.actionName, entry.targetId)
}

await ledger.close()
await pool.end()
