import { createHash } from "node:crypto"
import * as Channels from "./Channels.js"
import * as Wire from "./Wire.js"

/** What one connection keeps in the shared session: its prepared statements and its channels. */
export class Tenant {
  channels: ReadonlySet<string> = new Set()
  readonly #id: number
  /** Parse messages, by the name the client uses. */
  readonly #statements = new Map<string, Buffer>()
  #bound: Buffer | undefined
  #uncommitted: Array<Channels.Change> = []
  #committed: Array<Channels.Change> = []

  constructor(id: number) {
    this.#id = id
  }

  // Postgres cuts names at 63 bytes, so a plain prefix could make two long names one.
  #sessionName(name: string): string {
    const short = Buffer.byteLength(name) <= 40 ? name : createHash("sha256").update(name).digest("base64url")
    return `${this.#id}:${short}`
  }

  /** The client's message as the session must see it. */
  translate(message: Buffer): Buffer {
    const name = Wire.statementOf(message)
    return name ? Wire.withStatement(message, this.#sessionName(name)) : message
  }

  /** Takes note of what the session did with one of the client's messages. */
  observe(message: Buffer, answers: ReadonlyArray<Buffer>): void {
    const name = Wire.statementOf(message)
    let changes: Array<Channels.Change> | undefined
    for (const answer of answers) {
      const type = Wire.typeOf(answer)
      if (type === "1" && name !== undefined) this.#statements.set(name, message)
      else if (type === "2" && name !== undefined) this.#bound = this.#statements.get(name)
      else if (type === "3" && name !== undefined) this.#statements.delete(name)
      else if (type === "E") this.#uncommitted = []
      else if (type === "C") {
        const tag = Wire.textAt(answer, 0)
        if (tag === "ROLLBACK") this.#uncommitted = []
        else if (tag === "COMMIT") this.#committed.push(...this.#uncommitted.splice(0))
        else if (tag === "LISTEN" || tag === "UNLISTEN") {
          changes ??= [...Channels.changesIn(this.#sqlOf(message))]
          this.#uncommitted.push(...changes.splice(0, 1))
        }
      }
    }
  }

  #sqlOf(message: Buffer): string {
    if (Wire.typeOf(message) === "Q") return Wire.textAt(message, 0)
    return this.#bound === undefined ? "" : Wire.textAt(this.#bound, 1)
  }

  /** Call when the session has gone idle. Says whether a LISTEN or UNLISTEN took effect. */
  settle(): boolean {
    const changes = [...this.#committed.splice(0), ...this.#uncommitted.splice(0)]
    this.channels = changes.reduce(Channels.apply, this.channels)
    return changes.length > 0
  }

  /** The messages that remove this connection's statements from the session. */
  eviction(): ReadonlyArray<Buffer> {
    const names = [...this.#statements.keys()].filter((name) => name !== "")
    return [...names.map((name) => Wire.closeStatement(this.#sessionName(name))), Wire.sync]
  }
}
