import type { Socket } from "node:net"
import { errorText } from "@countersign/model"
import pg from "pg"
import type { Way } from "./Tls.js"

/** For the modes `allow` and `prefer`, which have two ways to connect. */
interface Negotiation {
  /** The way to take, and why the first was not. */
  readonly choose: (config: pg.ClientConfig) => Promise<readonly [Way, refusal?: unknown]>
  readonly forget: () => void
}

export interface ServerConfig extends pg.PoolConfig {
  readonly negotiation?: Negotiation | undefined
}

const ignore = (): void => {}

const rememberMillis = 60_000

/** A `pg` client cannot try twice, so another tries the first way for it. What that finds holds for a while. */
export const negotiating = (first: Way, second: Way): Negotiation => {
  let known: { until: number; choice: ReturnType<Negotiation["choose"]> } | undefined
  const trial: Negotiation["choose"] = (config) => {
    const client = new ServerClient({ ...config, ssl: first, negotiation: undefined })
    return client
      .connect()
      .then(
        () => [first] as const,
        (refusal: unknown) => [second, refusal] as const
      )
      .finally(() => client.end(ignore))
  }
  return {
    choose: (config) => {
      const now = performance.now()
      if (known === undefined || now > known.until) known = { until: now + rememberMillis, choice: trial(config) }
      return known.choice
    },
    forget: () => (known = undefined)
  }
}

/** How long a peer gets to answer our goodbye. */
const goodbyeMillis = 1000

/** A `pg` client on a server, which knows whether it is waiting for that server, and whose `end` always ends. */
export class ServerClient extends pg.Client {
  /** The backend's, or one that a pooler has made up. */
  declare readonly processID: number
  #sent: string | undefined
  #pausedAt: number | undefined

  readonly #config: ServerConfig

  constructor(config: ServerConfig = {}) {
    super(config)
    this.#config = config
    // An error that no one listens for would end the process. Its statement fails too.
    this.on("error", ignore)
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

  override connect(): Promise<pg.Client>
  override connect(done: (error: never, client: never) => void): void
  override connect(done?: (error: never, client: never) => void): Promise<pg.Client> | void {
    const { negotiation } = this.#config
    if (negotiation === undefined) return super.connect(done as () => void)
    const connecting = this.#negotiate(negotiation)
    if (done === undefined) return connecting
    connecting.then(
      (client) => done(null as never, client as never),
      (error) => done(error as never, undefined as never)
    )
  }

  async #negotiate({ choose, forget }: Negotiation): Promise<pg.Client> {
    const [ssl, refusal] = await choose(this.#config)
    try {
      // Whoever set a time limit has given up meanwhile, and a socket that has been destroyed would connect anew.
      if (this.socket.destroyed) throw new Error("timeout expired")
      for (const target of [this, this.connection]) Object.assign(target, { ssl })
      return await super.connect()
    } catch (error) {
      forget()
      if (refusal === undefined || errorText(refusal) === errorText(error)) throw error
      throw Object.assign(error as Error, {
        message: `${errorText(refusal)}; and ${ssl ? "with" : "without"} TLS: ${errorText(error)}`
      })
    }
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
