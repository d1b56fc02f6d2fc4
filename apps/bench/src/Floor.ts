import { Countersign } from "countersign"
import { Effect } from "effect"
import { camelToSnake } from "effect/String"
import pg from "pg"
import { v7 } from "uuid"
import { connections, type Contender, entry } from "./Contender.js"

const columns = Object.keys(entry("", "")).map(camelToSnake)
const text = `insert into countersign.entries (id, ${columns.join()})
  values ($1, ${columns.map((_, at) => `$${at + 2}`).join()})`

/** A bare prepared INSERT into the same table, with its indexes and its trigger. */
export const openFloor = async (databaseUrl: string): Promise<Contender> => {
  await Effect.runPromise(Countersign.migrate({ databaseUrl }))
  const pool = new pg.Pool({ connectionString: databaseUrl, max: connections })
  return {
    pool,
    Client: pg.Client,
    tables: ["countersign.entries"],
    writes: {
      append: (organizationId, id) =>
        pool.query({ name: "insert", text, values: [v7(), ...Object.values(entry(organizationId, id))] })
    },
    reads: {},
    close: () => pool.end()
  }
}
