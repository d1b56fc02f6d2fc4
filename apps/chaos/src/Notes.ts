// An application that uses the library: in its own transactions at each isolation level, and over a pool too small.
import { setTimeout as sleep } from "node:timers/promises"
import { openLedger, Unavailable } from "countersign/promises"
import pg from "pg"
import type { Dice } from "./Dice.js"
import { isolations, type World } from "./World.js"

export interface Notes {
  /** The ids of the entries that were acknowledged. */
  readonly acknowledged: ReadonlyArray<string>
  /** A row and its entry, which stay uncommitted for a while, so that later entries overtake them. */
  readonly inTransaction: (key: string, dice: Dice) => Promise<void>
  /** More at once than the pool has connections. */
  readonly burst: (key: string) => Promise<void>
  readonly close: () => Promise<void>
}

const note = (actionName: string, targetId: string) =>
  ({ actionName, principalType: "system", principalId: "notes", targetType: "note", targetId }) as const

export const openNotes = async ({ place }: World): Promise<Notes> => {
  const databaseUrl = place.env.DATABASE_URL
  const ledger = await openLedger({ databaseUrl, maxConnections: 1 })
  const acknowledged: Array<string> = []

  return {
    acknowledged,
    inTransaction: async (key, dice) => {
      const [level, pause, end] = [dice.pick(isolations), dice.below(800), dice.below(5) === 0 ? "rollback" : "commit"]
      // Nothing else ends an application's own transaction when its connection falls silent.
      const client = new pg.Client({ connectionString: databaseUrl, idle_in_transaction_session_timeout: 5000 }).on(
        "error",
        () => {}
      )
      const attempt = async (): Promise<void> => {
        await client.connect()
        await client.query(`begin isolation level ${level}`)
        await client.query("insert into travel.notes values ($1)", [key])
        const { entry } = await ledger.append(note("note.write", key), { client })
        await sleep(pause)
        if ((await client.query(end)).command === "COMMIT") acknowledged.push(entry.id)
      }
      // The caller was told nothing, so the checker allows either outcome.
      await attempt().catch(() => sleep(100))
      await client.end()
    },
    burst: async (key) => {
      const appends = Array.from({ length: 8 }, (_, at) => ledger.append(note("note.burst", `${key}-${at}`)))
      for (const settled of await Promise.allSettled(appends)) {
        if (settled.status === "fulfilled") acknowledged.push(settled.value.entry.id)
        else if (!(settled.reason instanceof Unavailable)) throw settled.reason
      }
      await sleep(400)
    },
    close: ledger.close
  }
}
