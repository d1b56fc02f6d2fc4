import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"
import { onTestFinished } from "vitest"

export interface Proxy {
  readonly url: string
  /** Stops forwarding on the connections that are open, and closes none of them. New ones work. */
  readonly silence: () => void
  /** The same for the next connection that sends this text, which Postgres still gets. */
  readonly silenceAfter: (text: string) => void
  /** Holds the next message with this text back for a while. */
  readonly delay: (text: string, millis: number) => void
  /** From now on, new connections are silent too. */
  readonly blackHole: () => void
}

/** Puts a TCP proxy on loopback before a database, until the current test ends. */
export const throughProxy = async (databaseUrl: string): Promise<Proxy> => {
  const { hostname, port } = new URL(databaseUrl)
  const sockets = new Set<Socket>()
  const links = new Set<{ silent: boolean }>()
  let trap: { text: string; millis?: number } | undefined
  let dead = false

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    const far = connect({ host: hostname, port: Number(port), noDelay: true })
    const link = { silent: dead }
    links.add(link)
    near.on("data", (data) => {
      if (link.silent) return
      const sprung = trap && data.includes(trap.text) ? trap : undefined
      if (sprung) trap = undefined
      if (sprung?.millis) return void setTimeout(() => far.write(data), sprung.millis)
      link.silent = sprung !== undefined
      far.write(data)
    })
    far.on("data", (data) => link.silent || near.write(data))
    for (const [from, to] of [
      [near, far],
      [far, near]
    ] as const) {
      sockets.add(from)
      from
        .on("error", () => {})
        .on("end", () => link.silent || to.end())
        .on("close", () => link.silent || to.end())
    }
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  const silence = (): void => links.forEach((link) => (link.silent = true))
  return {
    url: Object.assign(new URL(databaseUrl), { port: String((server.address() as AddressInfo).port) }).href,
    silence,
    silenceAfter: (text) => (trap = { text }),
    delay: (text, millis) => (trap = { text, millis }),
    blackHole: () => ((dead = true), silence())
  }
}
