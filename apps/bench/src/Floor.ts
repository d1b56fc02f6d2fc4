import { Countersign } from "countersign"
import { Effect } from "effect"
import { camelToSnake } from "effect/String"
import pg from "pg"
import { v7 } from "uuid"
import { connections, type Contender, entry, thingsTable } from "./Contender.js"

const columns = Object.keys(entry("", "")).map(camelToSnake)
const text = `insert into countersign.entries (id, ${columns.join()})
  values ($1, ${columns.map((_, at) => `$${at + 2}`).join()})`

const insert = (on: pg.Pool | pg.PoolClient, organizationId: string, id: string, actionName: string, status: string) =>
  on.query({
    name: "insert",
    text,
    values: [v7(), ...Object.values({ ...entry(organizationId, id), actionName, status })]
  })

/**
 * Bare prepared INSERTs into the same table, with its indexes and its trigger: one for each commit that a case cannot
 * do without. Nothing is checked, read or encrypted.
 */
export const openFloor = async (databaseUrl: string): Promise<Contender> => {
  await Effect.runPromise(Countersign.migrate({ databaseUrl }))
  const pool = new pg.Pool({ connectionString: databaseUrl, max: connections })
  await pool.query(thingsTable)
  const inTurn =
    (actionName: string, ...statuses: ReadonlyArray<string>) =>
    async (organizationId: string, id: string) => {
      for (const status of statuses) await insert(pool, organizationId, id, actionName, status)
    }
  return {
    pool,
    Client: pg.Client,
    tables: ["countersign.entries"],
    writes: {
      append: inTurn("append", "succeeded"),
      gate: inTurn("gate", "requested", "succeeded"),
      approval: inTurn("approval", "awaiting_approval", "approved", "requested", "succeeded"),
      created: async (organizationId, id) => {
        const client = await pool.connect()
        await client.query("begin")
        await insert(client, organizationId, id, "created", "requested")
        await client.query("insert into things values ($1)", [id])
        await insert(client, organizationId, id, "created", "succeeded")
        await client.query("commit")
        client.release()
      }
    },
    reads: {},
    close: () => pool.end()
  }
}
