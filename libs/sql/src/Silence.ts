// Telling a connection that has gone silent from a statement that is slow. A time limit cannot, and TCP's keepalive is
// answered by a proxy that forwards nothing. So we ask Postgres, on a new connection, whether it is at work for us.
import { setTimeout as sleep } from "node:timers/promises"
import pg from "pg"
import { ServerClient } from "./Client.js"

/** A backend that does anything but wait for its client. A value that Postgres does not track is null or empty. */
interface Busy {
  readonly pid: number
  readonly query: string | null
  readonly millis: number | null
}

/** `refused`: something answered, and had no session for us, as a full server or pooler has none. */
type Sight = Readonly<{ direct: boolean; busy: ReadonlyArray<Busy> }> | "refused" | "unreachable"

const ageOf = (column: string): string => `abs(extract(epoch from clock_timestamp() - ${column})) * 1000`

const busyBackends = `select json_build_object('own', pg_backend_pid(), 'busy', array(
    select json_build_object('pid', pid, 'query', query, 'millis', ${ageOf("query_start")}) from pg_stat_activity
    where usename = session_user and datname = current_database() and pid <> pg_backend_pid()
      and wait_event_type is distinct from 'Client'
  ))`

/** After a failover the same pid is another session's, so its age must agree too. */
const endOrphan = (pid: number, ageMillis: number): string =>
  `select pg_terminate_backend(pid) from pg_stat_activity
   where pid = ${pid} and usename = session_user and xact_start is not null and wait_event_type = 'Client'
     and ${ageOf("backend_start")} between ${ageMillis - 2000} and ${ageMillis + 2000}`

/** In how many times the bound we give up, when Postgres cannot be asked. */
const patience = { unreachable: 3, refused: 30 }
const strikes = 3

const asText = { getTypeParser: () => (text: string) => text }
const ignore = (): void => {}

/** Destroys each connection of the pool that owes an answer for `boundMillis`, unless Postgres is at work on it. */
export const watchForSilence = (pool: pg.Pool, boundMillis: number): void => {
  const stepMillis = boundMillis / strikes

  const ask = async (text: string): Promise<{ pid: number; value: string } | Exclude<Sight, object>> => {
    const client = new ServerClient(pool.options)
    const timer = setTimeout(() => client.socket.destroy(), boundMillis).unref()
    let connected = false
    try {
      client.socket.unref()
      await client.connect()
      connected = true
      // Only the role that logged in sees all about its sessions.
      const results: unknown = await client.query({
        text: `set local role none; ${text}`,
        rowMode: "array",
        types: asText
      })
      return { pid: client.processID, value: (results as Array<pg.QueryResult>)[1]?.rows[0]?.[0] }
    } catch (error) {
      return connected || error instanceof pg.DatabaseError ? "refused" : "unreachable"
    } finally {
      clearTimeout(timer)
      client.end(ignore)
    }
  }

  // Connections tend to fall silent together, and share one look.
  let looking: Promise<Sight> | undefined
  const look = (): Promise<Sight> =>
    (looking ??= ask(busyBackends).then((answer) => {
      looking = undefined
      if (typeof answer === "string") return answer
      const { own, busy } = JSON.parse(answer.value) as { own: number; busy: ReadonlyArray<Busy> }
      return { direct: own === answer.pid, busy }
    }))

  // A pooler hides the backend, so there we go by the statement's text, leaving out the quick runs of it by others. It
  // serves its clients in order, so a statement that was queued in it has started by the time that our look is answered.
  const isWorkingFor = (client: ServerClient, { direct, busy }: Extract<Sight, object>): boolean =>
    busy.some(({ pid, query, millis }) =>
      direct
        ? pid === client.processID
        : client.awaited?.startsWith(query ?? "") && (millis ?? Infinity) >= stepMillis / 2
    )

  const idle = new Set<pg.PoolClient>()
  pool.on("release", (_, client) => idle.add(client))
  pool.on("acquire", (client) => idle.delete(client))
  pool.on("remove", (client) => idle.delete(client))
  /** They took the same road, and each would cost a caller the whole bound. An error takes one out of the pool at once. */
  const dropIdle = (): void => {
    for (const client of idle) if (idle.delete(client)) client.emit("error", new Error("Another connection is silent."))
  }

  const examine = async (client: ServerClient, connectedAt: number): Promise<void> => {
    const { socket } = client
    const { bytesRead } = socket
    const isQuiet = (): boolean => !socket.destroyed && socket.bytesRead === bytesRead
    let quietMillis = stepMillis
    let missed = 0
    while (isQuiet()) {
      const askedAt = performance.now()
      const sight = await look()
      if (!isQuiet()) return
      if (typeof sight === "object" && isWorkingFor(client, sight)) {
        quietMillis = missed = 0
        await sleep(boundMillis, undefined, { ref: false })
        continue
      }
      // The time for which this process was itself suspended does not count.
      quietMillis += Math.min(performance.now() - askedAt, boundMillis)
      if (typeof sight === "object" ? ++missed >= strikes : quietMillis >= patience[sight] * boundMillis) {
        dropIdle()
        const why = typeof sight === "object" ? "Postgres is not at work on it" : "Postgres cannot be asked about it"
        socket.destroy(new Error(`a statement got no answer, and ${why}`))
        // Its transaction would keep its locks for as long as the proxy keeps the other half of the connection.
        if (typeof sight === "object" && sight.direct)
          await ask(endOrphan(client.processID, performance.now() - connectedAt))
        return
      }
      if (typeof sight === "object" && missed === 1) dropIdle()
      await sleep(stepMillis, undefined, { ref: false })
      quietMillis += stepMillis
    }
  }

  pool.on("connect", (pooled) => {
    const client = pooled as unknown as ServerClient
    const connectedAt = performance.now()
    // It fires once for each time that nothing moves, in either direction.
    client.socket.setTimeout(stepMillis).on("timeout", () => {
      if (client.awaited !== undefined) void examine(client, connectedAt)
      // One that listens is owed nothing, so its silence would never show.
      else if (client.listenerCount("notification") > 0) client.query("select", ignore)
    })
  })
}
