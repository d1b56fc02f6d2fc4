import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"
import { Countersign } from "@countersign/runtime"
import { Effect } from "effect"
import { onTestFinished, vi } from "vitest"
import { sqlOn } from "./Databases.js"
import { findPostgres, type Server, type ServerOptions, startPostgres } from "./Postgres.js"

/** A migrated server of the test's own. */
export const ownServer = async (options?: ServerOptions): Promise<Server> => {
  const server = await startPostgres(findPostgres() as string, options)
  onTestFinished(server.stop)
  await Effect.runPromise(Countersign.migrate({ databaseUrl: server.url }))
  return server
}

export interface Cluster {
  /** Leads to whichever is the primary. */
  readonly url: string
  readonly primary: Server
  readonly standby: Server
  /** The standby gets all that has been written so far, and nothing more. */
  readonly stopReplication: () => Promise<void>
  /** The standby is ready before any connection is cut, so that an idle client sees no error. */
  readonly failOver: () => void
}

/** A primary and an asynchronous standby, behind one address. */
export const cluster = async (standbyOptions?: ServerOptions): Promise<Cluster> => {
  const primary = await ownServer()
  const standby = await primary.standby(standbyOptions)
  onTestFinished(standby.stop)
  let target = primary
  const sockets = new Set<Socket>()
  const cut = (): void => sockets.forEach((socket) => socket.destroy())
  const address = createServer((client) => {
    const server = connect(Number(new URL(target.url).port), "127.0.0.1")
    for (const [from, to] of [
      [client, server],
      [server, client]
    ] as const) {
      sockets.add(from)
      from
        .setNoDelay()
        .on("error", () => to.destroy())
        .pipe(to)
    }
  }).listen(0, "127.0.0.1")
  await once(address, "listening")
  onTestFinished(() => (address.close(), cut()))
  const onStandby = (text: string, values?: Array<unknown>): Promise<unknown> =>
    vi.waitUntil(async () => (await sqlOn(standby.url, text, values)).length > 0, { timeout: 30_000 })
  return {
    url: `postgres://postgres@127.0.0.1:${(address.address() as AddressInfo).port}/postgres`,
    primary,
    standby,
    stopReplication: async () => {
      const [written] = await sqlOn(primary.url, "select pg_current_wal_flush_lsn() as lsn")
      await onStandby("select where pg_last_wal_replay_lsn() >= $1", [written?.lsn])
      await sqlOn(standby.url, "alter system set primary_conninfo = ''")
      await sqlOn(standby.url, "select pg_reload_conf()")
      await onStandby("select where not exists (select from pg_stat_wal_receiver)")
    },
    failOver: () => {
      standby.promote()
      target = standby
      cut()
      primary.stop()
    }
  }
}
