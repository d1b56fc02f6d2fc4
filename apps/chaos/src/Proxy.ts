import { once } from "node:events"
import { type AddressInfo, connect, createServer } from "node:net"

export type Moment = "before" | "after"

export interface Silence {
  /** Whether anything was sent into it. */
  readonly swallowed: () => boolean
  /** Closes its connections. */
  readonly end: () => void
}

export interface Proxy {
  readonly port: number
  /** Cuts the next connection that commits: before Postgres hears it, or after it has answered. */
  readonly cutAtCommit: (moment: Moment) => Promise<void>
  /** The connections that are open now carry nothing more either way, not even their closing. New ones work. */
  readonly silence: () => Silence
  readonly close: () => void
}

interface Link {
  readonly cut: () => void
  silent: boolean
  swallowed: boolean
}

/** A COMMIT, or an append, which outside a transaction commits by itself. */
const commits = (chunk: Buffer): boolean => chunk.includes("commit\0") || chunk.includes('[{"id":')

/** Stands between the product and Postgres, on loopback. */
export const startProxy = async (postgresPort: () => number): Promise<Proxy> => {
  const links = new Set<Link>()
  let armed: { readonly moment: Moment; readonly done: () => void } | undefined

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const postgres = connect({ host: "127.0.0.1", port: postgresPort(), noDelay: true })
    let sprung: typeof armed
    const cut = (): void => {
      links.delete(link)
      for (const socket of [client, postgres]) socket.destroy()
      sprung?.done()
    }
    const link: Link = { cut, silent: false, swallowed: false }
    links.add(link)
    const passEnd = (): unknown => link.silent || cut()
    for (const socket of [client, postgres]) socket.on("error", passEnd).on("end", passEnd)
    client.on("data", (chunk: Buffer) => {
      if (link.silent) return void (link.swallowed = true)
      if (armed && !sprung && commits(chunk)) [sprung, armed] = [armed, undefined]
      if (sprung?.moment === "before") cut()
      else postgres.write(chunk)
    })
    postgres.on("data", (chunk: Buffer) => (sprung ? cut() : link.silent || client.write(chunk)))
  }).listen(0, "127.0.0.1")
  await once(server, "listening")

  return {
    port: (server.address() as AddressInfo).port,
    cutAtCommit: (moment) => new Promise((done) => (armed = { moment, done })),
    silence: () => {
      const open = [...links]
      for (const link of open) link.silent = true
      return { swallowed: () => open.some((link) => link.swallowed), end: () => open.forEach((link) => link.cut()) }
    },
    close: () => {
      server.close()
      for (const link of links) link.cut()
    }
  }
}
