import type { Socket } from "node:net"
import pg from "pg"

/** How long a peer gets to answer our goodbye. */
const goodbyeMillis = 1000

/** A `pg` client on a server, which knows whether it is waiting for that server, and whose `end` always ends. */
export class ServerClient extends pg.Client {
  /** The backend's, or one that a pooler has made up. */
  declare readonly processID: number
  #sent: string | undefined
  #pausedAt: number | undefined

  constructor(config?: pg.ClientConfig) {
    super(config)
    this.on("drain", () => (this.#sent = undefined))
    // Between two fetches of a cursor, it is the server that waits.
    this.connection.on("portalSuspended", () => (this.#pausedAt = this.socket.bytesWritten))
  }

  get socket(): Socket {
    return this.connection.stream as Socket
  }

  /** The text of the statement whose answer is due. */
  get awaited(): string | undefined {
    return this.#pausedAt === this.socket.bytesWritten ? undefined : this.#sent
  }

  override query(statement: unknown, values?: unknown, done?: unknown): never {
    const answer = super.query(statement as string, values as Array<unknown>, done as () => void)
    this.#sent = typeof statement === "string" ? statement : ((statement as pg.QueryConfig).text ?? "")
    return answer as never
  }

  override end(done?: (error: Error) => void): never {
    setTimeout(() => this.socket.destroy(), goodbyeMillis).unref()
    return super.end(done as () => void) as never
  }
}
