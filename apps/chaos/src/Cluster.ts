// Postgres, with a clock and a disk of its own, and whichever server is its primary now.
import { copyFileSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { canMakeDisk, type Server, startPostgres } from "@countersign/testing/postgres"
import pg from "pg"
import { startProxy } from "./Proxy.js"
import { insist, until } from "./Waiting.js"

export interface Cluster {
  /** The superuser's. It follows a failover, and no fault of the network touches it. */
  readonly url: string
  readonly port: () => number
  /** The first column, as the superuser. It is repeated through an outage. */
  readonly column: <A>(text: string, ...values: ReadonlyArray<unknown>) => Promise<Array<A>>
  readonly script: (text: string) => Promise<unknown>
  /** Gives a way to ask whether the primary has logged these words since. */
  readonly watchLog: (words: string) => () => boolean
  readonly shiftClock: (seconds: number) => Promise<void>
  readonly restart: (downMillis: number) => Promise<void>
  /** Adds a synchronous standby, crashes the primary and promotes the standby, whose clock is so far behind. */
  readonly failOver: (secondsBehind: number) => Promise<void>
  readonly withFullDisk: <A>(meanwhile: () => Promise<A>) => Promise<A>
  /** Its servers' logs are left in the folder. */
  readonly stop: () => void
}

const portOf = ({ url }: Server): number => Number(new URL(url).port)

const on = async ({ url }: Server, text: string, ...values: ReadonlyArray<unknown>): Promise<ReadonlyArray<object>> => {
  const client = new pg.Client(url).on("error", () => {})
  await client.connect()
  return (await client.query(text, [...values]).finally(() => client.end())).rows
}

const configure = async (server: Server, setting: string): Promise<void> => {
  await on(server, `alter system set ${setting}`)
  await on(server, "select pg_reload_conf()")
}

/** From when this resolves, the standby has every commit that anyone was told of. */
const synchronize = async (primary: Server): Promise<void> => {
  const finds = (condition: string, ...values: ReadonlyArray<unknown>) =>
    until("the standby is in step", async () => {
      const text = `select from pg_stat_replication where sync_state = 'sync' and ${condition}`
      return (await on(primary, text, ...values)).length > 0
    })
  await configure(primary, "synchronous_standby_names = '*'")
  await finds("state = 'streaming'")
  // Commits wait only once the checkpointer has read the setting, which it does before it starts a checkpoint.
  await on(primary, "checkpoint")
  const [{ lsn }] = (await on(primary, "select pg_current_wal_flush_lsn() as lsn")) as [{ lsn: string }]
  await finds("flush_lsn >= $1", lsn)
}

export const startCluster = async (bin: string, folder: string, diskMegabytes: number): Promise<Cluster> => {
  const hasOwnDisk = canMakeDisk()
  const machine = (clockSeconds: number) => ({ durable: true, clockSeconds, ...(hasOwnDisk && { diskMegabytes }) })
  let [primary, offset] = [await startPostgres(bin, machine(0)), 0]
  const running = new Set([primary])
  const retire = (server: Server): void => {
    copyFileSync(server.log, join(folder, `postgres-${portOf(server)}.log`))
    running.delete(server)
    server.stop()
  }
  // A jump of the clock would set off the two timeouts.
  for (const setting of ["max_wal_size = '64MB'", "wal_sender_timeout = 0", "wal_receiver_timeout = 0"])
    await configure(primary, setting)
  const address = await startProxy(() => portOf(primary))
  const url = `postgres://postgres@127.0.0.1:${address.port}/postgres`
  const admin = new pg.Pool({ connectionString: url }).on("error", () => {})

  // pg_ctl knows the server that it has started by the time of its start, so the clock must hold still meanwhile.
  let starting: Promise<unknown> = Promise.resolve()
  const restart = (downMillis: number): Promise<void> => (starting = primary.restart(() => sleep(downMillis)))
  const shiftClock = async (seconds: number): Promise<void> => {
    await starting
    primary.setClock((offset += seconds))
  }

  const answers = (): Promise<boolean> =>
    on(primary, "select").then(
      () => true,
      (error) => (error.code === "ECONNREFUSED" ? restart(0).then(() => true) : false)
    )

  return {
    url,
    port: () => portOf(primary),
    column: (text, ...values) =>
      insist(async () => (await admin.query({ text, values: [...values], rowMode: "array" })).rows.map(([one]) => one)),
    script: (text) => admin.query(text),
    watchLog: (words) => {
      const before = new Map([[primary, readFileSync(primary.log).length]])
      return () => readFileSync(primary.log).includes(words, before.get(primary))
    },
    shiftClock,
    restart,
    failOver: async (secondsBehind) => {
      const [old, standby] = [primary, await primary.standby(machine(offset - secondsBehind))]
      running.add(standby)
      await synchronize(old)
      await sleep(300)
      await old.crash()
      // Until it is promoted, those who connect find it read-only.
      primary = standby
      await shiftClock(-secondsBehind)
      await on(standby, "select pg_promote(wait => false)")
      await until("the standby is promoted", async () => (await on(standby, "select where not pg_is_in_recovery()"))[0])
      retire(old)
    },
    withFullDisk: async (meanwhile) => {
      const free = primary.fillDisk()
      const outcome = await meanwhile().finally(free)
      // With no room for its log Postgres crashes, and with none to recover in it stays down.
      await until("Postgres answers again", answers)
      return outcome
    },
    stop: () => {
      void admin.end()
      address.close()
      running.forEach(retire)
    }
  }
}
