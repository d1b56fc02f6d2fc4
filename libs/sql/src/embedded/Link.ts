import { Duplex } from "node:stream"
import { Predicate } from "effect"
import type pg from "pg"
import { describe, EmbeddedError, unreachable } from "./EmbeddedError.js"
import * as Wire from "./Wire.js"

/** A connection to the owner. One within a process holds nothing open, and so has no `ref`. */
type Socket = Duplex & Readonly<{ ref?: () => void; unref?: () => void }>

export type Dial = (signal: AbortSignal) => Promise<Socket>

const maxOwnersPerRequest = 100

/**
 * What a `pg` client takes for its socket. It outlives owners: between transactions it moves to the next one, restores
 * its prepared statements and channels there, and sends again whatever certainly did not start.
 */
export class Link extends Duplex {
  readonly #dial: Dial
  readonly #abort = new AbortController()
  readonly #requests = new Wire.RequestReader()
  readonly #unanswered: Array<Wire.Request> = []
  /** Parse messages that succeeded, by statement name. */
  readonly #statements = new Map<string, Buffer>()
  #listenScript = ""
  #socket: Socket | undefined
  #dialling = false
  /** Answers still due to our own restoring requests. The client's are held back until none is. */
  #restoring = 0
  /** ParseComplete and CloseComplete messages since the last ReadyForQuery. */
  #completions = 0
  #inTransaction = false
  #undelivered: Wire.Request | undefined
  #ownersTried = 0
  #referenced = true

  constructor(dial: Dial) {
    super()
    this.#dial = dial
  }

  // The owner is sought at the first statement, so a slow takeover does not count against the pool's connect timeout.
  connect(): void {
    process.nextTick(() => this.emit("connect"))
  }

  setNoDelay(): void {}

  setKeepAlive(): void {}

  ref(): void {
    this.#referenced = true
    this.#socket?.ref?.()
  }

  unref(): void {
    this.#referenced = false
    this.#socket?.unref?.()
  }

  override _read(): void {
    this.#socket?.resume()
  }

  override _write(chunk: Buffer, _encoding: string, done: (error?: Error) => void): void {
    try {
      for (const item of this.#requests.read(chunk)) {
        if (item === "Startup") this.push(Wire.greeting)
        else if (item !== "Terminate") {
          this.#unanswered.push(item)
          if (this.#socket === undefined) this.#seekOwner()
          else if (this.#restoring === 0) this.#send(this.#socket, item)
        }
      }
    } catch (error) {
      return done(error instanceof Error ? error : new Error(describe(error)))
    }
    done()
  }

  override _final(done: () => void): void {
    done()
    this.destroy()
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#abort.abort()
    this.#detach()
    done(error)
  }

  #detach(): void {
    this.#socket?.destroy()
    this.#socket = undefined
  }

  #seekOwner(): void {
    if (this.#dialling || this.destroyed) return
    if (++this.#ownersTried > maxOwnersPerRequest) {
      this.destroy(unreachable("Every owner of the embedded database left before it took this statement. Try again."))
      return
    }
    this.#dialling = true
    this.#dial(this.#abort.signal).then(
      (socket) => {
        this.#dialling = false
        if (this.destroyed) socket.destroy()
        else if (socket.destroyed) this.#seekOwner()
        else this.#attach(socket)
      },
      (error: Error) => this.destroy(error)
    )
  }

  #attach(socket: Socket): void {
    const reader = new Wire.ResponseReader()
    this.#socket = socket
    this.#undelivered = undefined
    if (!this.#referenced) socket.unref?.()
    socket.on("data", (chunk) => {
      for (const message of reader.read(chunk)) if (this.#socket === socket) this.#receive(socket, message)
    })
    socket.on("close", () => this.#socket === socket && this.#ownerVanished())
    const restore = [
      Wire.startup,
      ...(this.#listenScript === "" ? [] : [Wire.query(this.#listenScript)]),
      // A Sync each, so that a statement whose table is gone does not take the others with it.
      ...Array.from(this.#statements.values(), (parse) => Buffer.concat([parse, Wire.sync]))
    ]
    this.#restoring = restore.length
    socket.write(Buffer.concat(restore))
  }

  #send(socket: Socket, request: Wire.Request): void {
    socket.write(Buffer.concat(request.messages), (error) => {
      if (this.#socket !== socket) return
      if (Predicate.hasProperty(error, "code") && error.code === "EPIPE") this.#undelivered = request
    })
  }

  #receive(socket: Socket, message: Buffer): void {
    const type = Wire.typeOf(message)
    if (type === "E") {
      const failure = Wire.readFailure(message)
      if (failure.severity === "FATAL") {
        return failure.code === Wire.handover.code ? this.#moveOn() : this.#fail(`${failure.message}.`)
      }
      if (this.#restoring > 0 && failure.code === Wire.sessionBusyCode) return this.#fail(failure.message)
    }
    if (this.#restoring > 0 && type !== "A") {
      if (type !== "Z" || --this.#restoring > 0) return
      if (this.#unanswered.length === 0) this.#ownersTried = 0
      for (const request of this.#unanswered) this.#send(socket, request)
      return
    }
    if (type === "1" || type === "3") this.#completions++
    else if (type === "Z") this.#answered(message)
    else if (type === "S" && Wire.textAt(message, 0) === Wire.listeningParameter) {
      this.#listenScript = Wire.textAt(message, 1)
    }
    if (!this.push(message)) socket.pause()
  }

  #answered(ready: Buffer): void {
    this.#inTransaction = !Wire.saysIdle(ready)
    this.#ownersTried = 0
    const requests = this.#unanswered.splice(0, this.#unanswered.findIndex(({ end }) => end !== "H") + 1)
    // An error skips the rest of a request, so the messages that completed are the first ones.
    const completed = requests
      .flatMap(({ messages }) => messages)
      .filter((message) => "PC".includes(Wire.typeOf(message)))
      .slice(0, this.#completions)
    this.#completions = 0
    for (const message of completed) {
      const name = Wire.statementOf(message)
      if (name && Wire.typeOf(message) === "P") this.#statements.set(name, message)
      else if (name) this.#statements.delete(name)
    }
  }

  #ownerVanished(): void {
    // EPIPE means that the request's last byte never left, and the owner starts only on whole requests.
    const nothingSent = this.#restoring > 0 || this.#unanswered.length === 0
    const nothingArrived = this.#unanswered.length === 1 && this.#unanswered[0] === this.#undelivered
    if (!this.#inTransaction && (nothingSent || nothingArrived)) return this.#moveOn()
    this.#fail(
      "The process that owned the embedded database ended during this statement or transaction, which may or may " +
        "not have committed. Another process takes over; check the outcome before you repeat it."
    )
  }

  // A connection with nothing to do waits for its next statement, so idle processes do not load the engine.
  #moveOn(): void {
    this.#detach()
    if (this.#unanswered.length > 0 || this.#listenScript !== "") this.#seekOwner()
  }

  #fail(message: string): void {
    this.destroy(new EmbeddedError({ reason: "ConnectionLost", message }))
  }
}

/** The configuration of a pool whose connections are links. Each is in `links` while it is open. */
export const linkedBy = (dial: Dial, host: string, links: Set<Link>): pg.PoolConfig => {
  const stream = (): Link => {
    const link = new Link(dial)
    links.add(link)
    return link.once("close", () => links.delete(link))
  }
  // Named, because pg would otherwise take them from PGUSER, PGSSLMODE and the like.
  return { stream, host, user: "postgres", database: "postgres", ssl: false, sslnegotiation: "postgres" }
}
