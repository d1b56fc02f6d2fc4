import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"

export type Moment = "before" | "after"

export interface Proxy {
  readonly port: number
  /** Cuts the next connection that commits: before Postgres hears it, or after it has answered. */
  readonly cutAtCommit: (moment: Moment) => Promise<void>
  readonly close: () => void
}

/** A COMMIT, or an append, which outside a transaction commits by itself. */
const commits = (chunk: Buffer): boolean => chunk.includes("commit\0") || chunk.includes('[{"id":')

/** Stands between the product and Postgres, on loopback. */
export const startProxy = async (postgresPort: number): Promise<Proxy> => {
  const sockets = new Set<Socket>()
  let armed: { readonly moment: Moment; readonly done: () => void } | undefined

  const server = createServer({ noDelay: true }, (client) => {
    const postgres = connect({ host: "127.0.0.1", port: postgresPort, noDelay: true })
    const cut = (): void => [client, postgres].forEach((socket) => sockets.delete(socket.destroy()))
    for (const socket of [client, postgres]) sockets.add(socket.on("error", cut).on("close", cut))
    let doomed = false
    client.on("data", (chunk: Buffer) => {
      const trap = armed && commits(chunk) ? armed : undefined
      if (trap) [armed, doomed] = [undefined, true]
      if (trap?.moment === "before") cut()
      else postgres.write(chunk)
      trap?.done()
    })
    postgres.on("data", (chunk: Buffer) => (doomed ? cut() : client.write(chunk)))
  }).listen(0, "127.0.0.1")
  await once(server, "listening")

  return {
    port: (server.address() as AddressInfo).port,
    cutAtCommit: (moment) => new Promise((done) => (armed = { moment, done })),
    close: () => {
      server.close()
      for (const socket of sockets) socket.destroy()
    }
  }
}
