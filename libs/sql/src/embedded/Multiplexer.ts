import type { Duplex } from "node:stream"
import { Duration } from "effect"
import { listenScript } from "./Channels.js"
import { describe } from "./EmbeddedError.js"
import type { Engine } from "./Engine.js"
import { Tenant } from "./Tenant.js"
import * as Wire from "./Wire.js"

export type Limits = Readonly<{
  /** How long a statement waits behind a transaction that is doing nothing. */
  stallTimeout: Duration.Duration
  /** How long a leaving owner waits for the transaction in progress. */
  closeTimeout: Duration.Duration
}>

type Connection = {
  readonly socket: Duplex
  readonly tenant: Tenant
  readonly requests: Array<Wire.Request>
  queuedBytes: number
  unreadNotificationBytes: number
  /** After an error, the extended protocol skips everything up to the next Sync. */
  skipping: boolean
}

const maxQueuedBytes = 1024 * 1024
const maxUnreadNotificationBytes = 16 * 1024 * 1024

// Sync alone would commit extended-protocol work that had no BEGIN, and after an error a Query alone is skipped.
const rollBack = [Wire.query("ROLLBACK"), Wire.sync, Wire.query("ROLLBACK")]

const fatal = (code: string, message: string): Wire.Failure => ({ severity: "FATAL", code, message })

/**
 * Shares one session among many connections. A connection holds it from its first message until ReadyForQuery says
 * idle, and the others wait in order of arrival.
 */
export class Multiplexer {
  readonly #engine: Engine
  readonly #limits: Limits
  readonly #onCrash: (cause: unknown) => void
  readonly #sockets = new Set<Duplex>()
  readonly #connections = new Set<Connection>()
  /** In order of arrival, with the time of it. */
  readonly #waiting = new Map<Connection, number>()
  /** Messages of our own, for when nobody holds the session. */
  readonly #chores: Array<Buffer> = []
  #holder: Connection | undefined
  #holderIdleSince = 0
  #stallTimer: NodeJS.Timeout | undefined
  #nextId = 1
  #closing = false
  #crashed = false
  #onProgress: (() => void) | undefined

  constructor(engine: Engine, limits: Limits, onCrash: (cause: unknown) => void) {
    this.#engine = engine
    this.#limits = limits
    this.#onCrash = onCrash
  }

  accept(socket: Duplex): void {
    const reader = new Wire.RequestReader()
    const connection: Connection = {
      socket,
      tenant: new Tenant(this.#nextId++),
      requests: [],
      queuedBytes: 0,
      unreadNotificationBytes: 0,
      skipping: false
    }
    this.#sockets.add(socket)
    this.#connections.add(connection)
    socket.on("data", (chunk) => {
      if (!this.#connections.has(connection)) return
      try {
        for (const item of reader.read(chunk)) {
          if (item === "Startup") socket.write(Wire.greeting)
          else if (item === "Terminate") this.#dismiss(connection)
          else this.#enqueue(connection, item)
        }
      } catch (error) {
        this.#dismiss(connection, fatal("08P01", describe(error)))
      }
      this.#advance()
    })
    socket.on("drain", () => {
      connection.unreadNotificationBytes = 0
      this.#line(connection)
      this.#advance()
    })
    socket.on("error", () => socket.destroy())
    socket.on("close", () => {
      this.#sockets.delete(socket)
      this.#dismiss(connection)
      this.#advance()
    })
    if (this.#closing) this.#dismiss(connection, Wire.handover)
  }

  /** Starts nothing new, lets the transaction in progress finish, and sends every connection on to the next owner. */
  async close(): Promise<void> {
    this.#closing = true
    clearTimeout(this.#stallTimer)
    await this.#until(() => this.#holder === undefined)
    if (this.#holder !== undefined) {
      const message = "The process that owns the embedded database left, and rolled back this unfinished transaction"
      this.#dismiss(this.#holder, fatal("57P01", message))
    }
    for (const connection of this.#connections) this.#dismiss(connection, Wire.handover)
    this.#advance()
    await this.#until(() => [...this.#sockets].every((socket) => socket.writableFinished))
    for (const socket of this.#sockets) socket.destroy()
  }

  #until(isDone: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timer)
        this.#onProgress = undefined
        resolve()
      }
      const timer = setTimeout(finish, Duration.toMillis(this.#limits.closeTimeout))
      this.#onProgress = () => isDone() && finish()
      this.#onProgress()
    })
  }

  #enqueue(connection: Connection, request: Wire.Request): void {
    // Throws on a malformed name now, while that can only cost the sender its connection.
    request.messages.forEach(Wire.statementOf)
    connection.requests.push(request)
    connection.queuedBytes += request.bytes
    if (connection.queuedBytes > maxQueuedBytes) connection.socket.pause()
    this.#line(connection)
  }

  #dequeue(connection: Connection): Wire.Request | undefined {
    const request = connection.requests.shift()
    connection.queuedBytes -= request?.bytes ?? 0
    if (connection.queuedBytes <= maxQueuedBytes) connection.socket.resume()
    return request
  }

  // A client that is not reading its answers gets no more of them.
  #isReady(connection: Connection): boolean {
    return connection.requests.length > 0 && !connection.socket.writableNeedDrain
  }

  #line(connection: Connection): void {
    if (connection === this.#holder || this.#waiting.has(connection) || !this.#isReady(connection)) return
    this.#waiting.set(connection, performance.now())
  }

  #dismiss(connection: Connection, failure?: Wire.Failure): void {
    if (!this.#connections.delete(connection)) return
    this.#waiting.delete(connection)
    connection.requests.length = 0
    if (this.#holder === connection) {
      this.#holder = undefined
      this.#chores.unshift(...rollBack)
    }
    for (const message of connection.tenant.eviction()) this.#chores.push(message)
    if (connection.tenant.channels.size > 0) this.#chores.push(this.#relisten())
    const { socket } = connection
    if (socket.destroyed) return
    if (failure !== undefined && socket.writable) socket.write(Wire.errorResponse(failure))
    socket.end(() => this.#onProgress?.()).resume()
  }

  #relisten(): Buffer {
    const channels = new Set([...this.#connections].flatMap(({ tenant }) => [...tenant.channels]))
    return Wire.query(`UNLISTEN *;${listenScript(channels)}`)
  }

  #advance(): void {
    try {
      while (!this.#crashed && this.#step());
    } catch (cause) {
      this.#crashed = this.#closing = true
      const message = `The embedded database stopped during this statement and will restart: ${describe(cause)}`
      if (this.#holder !== undefined) this.#dismiss(this.#holder, fatal("XX000", message))
      this.#onCrash(cause)
    }
    this.#watchForStall()
    this.#onProgress?.()
  }

  #step(): boolean {
    if (this.#holder === undefined) {
      for (const chore of this.#chores.splice(0)) this.#engine.run(chore)
      const [next] = this.#waiting.keys()
      if (next === undefined || this.#closing) return false
      this.#waiting.delete(next)
      this.#holder = next
    } else if (!this.#isReady(this.#holder)) return false
    const holder = this.#holder
    const request = this.#dequeue(holder)
    if (request !== undefined && !this.#serve(holder, request)) {
      this.#holderIdleSince = performance.now()
    } else {
      this.#holder = undefined
      this.#line(holder)
    }
    return true
  }

  /** Says whether the session is free afterwards. */
  #serve(connection: Connection, request: Wire.Request): boolean {
    if (connection.skipping) {
      this.#skip(connection, request)
      return true
    }
    const { tenant, socket } = connection
    const output: Array<Buffer> = []
    const notifications: Array<Buffer> = []
    let ready: Buffer | undefined
    for (const message of request.messages) {
      const answers = this.#engine.run(tenant.translate(message))
      tenant.observe(message, answers)
      for (const answer of answers) {
        const type = Wire.typeOf(answer)
        if (type === "A") notifications.push(answer)
        else if (type !== "Z") output.push(answer)
        // PGlite can add a ReadyForQuery that nothing asked for.
        else if ("QS".includes(Wire.typeOf(message))) ready = answer
      }
    }
    const idle = ready !== undefined && Wire.saysIdle(ready)
    if (idle && tenant.settle()) {
      this.#chores.push(this.#relisten())
      output.push(Wire.parameterStatus(Wire.listeningParameter, listenScript(tenant.channels)))
    }
    for (const notification of notifications) this.#notify(notification)
    if (ready !== undefined) output.push(ready)
    socket.write(Buffer.concat(output))
    return idle
  }

  #notify(notification: Buffer): void {
    const channel = Wire.textAt(notification, 0, 4)
    for (const listener of this.#connections) {
      if (!listener.tenant.channels.has(channel) || listener.socket.write(notification)) continue
      listener.unreadNotificationBytes += notification.length
      if (listener.unreadNotificationBytes > maxUnreadNotificationBytes) listener.socket.destroy()
    }
  }

  #skip(connection: Connection, request: Wire.Request): void {
    connection.skipping = request.end === "H"
    if (!connection.skipping) connection.socket.write(Wire.readyAndIdle)
  }

  // The waiter fails and not the holder. Ending the transaction instead would let the statement it was waiting for
  // commit on its own.
  #watchForStall(): void {
    clearTimeout(this.#stallTimer)
    const [first] = this.#waiting
    if (first === undefined || this.#closing) return
    const [waiter, since] = first
    const { stallTimeout } = this.#limits
    const due = Math.max(since, this.#holderIdleSince) + Duration.toMillis(stallTimeout)
    this.#stallTimer = setTimeout(
      () => {
        const message =
          `The embedded database has one session, and another connection has held it in an idle transaction for ` +
          `${Duration.format(stallTimeout)}. This statement did not run. If that transaction is waiting for it, run it ` +
          `on the transaction's own connection; otherwise keep transactions short, or use a Postgres server.`
        const request = this.#dequeue(waiter)
        this.#waiting.delete(waiter)
        if (!waiter.skipping) {
          waiter.socket.write(Wire.errorResponse({ severity: "ERROR", code: Wire.sessionBusyCode, message }))
        }
        if (request !== undefined) this.#skip(waiter, request)
        this.#line(waiter)
        this.#advance()
      },
      Math.max(0, due - performance.now())
    )
  }
}
