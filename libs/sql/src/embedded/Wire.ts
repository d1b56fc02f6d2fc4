// The Postgres protocol, version 3. A message is a Buffer that includes its type byte and its length.

export class ProtocolViolation extends Error {}

const maxRequestBytes: number = 256 * 1024 * 1024
const maxRequestMessages = 10_000
const maxStartupBytes = 10_000
const protocolVersion = 3 << 16
const headerBytes = 5

export const typeOf = (message: Buffer): string => String.fromCharCode(message.readUInt8(0))

const int32 = (value: number): Buffer => {
  const bytes = Buffer.allocUnsafe(4)
  bytes.writeInt32BE(value)
  return bytes
}

const text = (value: string): Buffer => Buffer.from(`${value}\0`)

const build = (type: string, ...parts: ReadonlyArray<Buffer>): Buffer =>
  Buffer.concat([Buffer.from(type), int32(parts.reduce((length, part) => length + part.length, 4)), ...parts])

const endOfText = (message: Buffer, start: number): number => {
  const end = message.indexOf(0, start)
  if (end < 0) throw new ProtocolViolation("A string in a message has no end")
  return end
}

/** The string at `index` in a message whose body begins with strings, after `skip` bytes. */
export const textAt = (message: Buffer, index: number, skip = 0): string => {
  let start = headerBytes + skip
  for (let at = 0; at < index; at++) start = endOfText(message, start) + 1
  return message.toString("utf8", start, endOfText(message, start))
}

export const startup: Buffer = build("", int32(protocolVersion), text("user"), text("postgres"), text(""))
export const sync: Buffer = build("S")
export const query = (sql: string): Buffer => build("Q", text(sql))
export const closeStatement = (name: string): Buffer => build("C", text(`S${name}`))
export const copyFail = (reason: string): Buffer => build("f", text(reason))

export const readyAndIdle: Buffer = build("Z", Buffer.from("I"))
export const saysIdle = (ready: Buffer): boolean => ready.equals(readyAndIdle)
export const parameterStatus = (name: string, value: string): Buffer => build("S", text(name), text(value))

export const greeting: Buffer = Buffer.concat([
  build("R", int32(0)),
  parameterStatus("client_encoding", "UTF8"),
  parameterStatus("standard_conforming_strings", "on"),
  // Process id 0, so that a client cancelling its own statement cannot hit another's on the shared session.
  build("K", int32(0), int32(0)),
  readyAndIdle
])

export type Failure = Readonly<{ severity: string; code: string; message: string }>

export const errorResponse = ({ severity, code, message }: Failure): Buffer =>
  build("E", text(`S${severity}`), text(`V${severity}`), text(`C${code}`), text(`M${message}`), text(""))

export const readFailure = (response: Buffer): Failure => {
  const fields = response.toString("utf8", headerBytes).split("\0")
  const field = (tag: string) => fields.find((value) => value.startsWith(tag))?.slice(1) ?? ""
  return { severity: field("V"), code: field("C"), message: field("M") }
}

/** The owner's last word to a connection outside a transaction: no request that is still unanswered was started. */
export const handover: Failure = {
  severity: "FATAL",
  code: "57P03",
  message: "The process that owns the embedded database is leaving. Connect again."
}

/** The SQLSTATE of a request that gave up waiting for the session. */
export const sessionBusyCode = "55P03"

/** The parameter through which the owner tells a connection its channels, as a LISTEN script for the next owner. */
export const listeningParameter = "countersign.listening"

const statementOffset = (message: Buffer): number | undefined => {
  switch (typeOf(message)) {
    case "P":
      return headerBytes
    case "B":
      return endOfText(message, headerBytes) + 1
    case "C":
    case "D":
      return message.toString("latin1", headerBytes, headerBytes + 1) === "S" ? headerBytes + 1 : undefined
    default:
      return undefined
  }
}

/** The prepared statement that a client's message refers to. The unnamed one is "". */
export const statementOf = (message: Buffer): string | undefined => {
  const start = statementOffset(message)
  return start === undefined ? undefined : message.toString("utf8", start, endOfText(message, start))
}

export const withStatement = (message: Buffer, name: string): Buffer => {
  const start = statementOffset(message)
  if (start === undefined) return message
  const rest = message.subarray(endOfText(message, start) + 1)
  return build(typeOf(message), message.subarray(headerBytes, start), text(name), rest)
}

/** Collects chunks, and copies them only once a whole message is there. */
class Bytes {
  #chunks: Array<Buffer> = []
  #length = 0

  add(chunk: Buffer): void {
    this.#chunks.push(chunk)
    this.#length += chunk.length
  }

  peek(count: number): Buffer | undefined {
    if (this.#length < count) return undefined
    const first = this.#chunks[0]
    if (first !== undefined && first.length >= count) return first
    const joined = Buffer.concat(this.#chunks)
    this.#chunks = [joined]
    return joined
  }

  take(count: number): Buffer | undefined {
    const first = this.peek(count)
    if (first === undefined) return undefined
    if (first.length === count) this.#chunks.shift()
    else this.#chunks[0] = first.subarray(count)
    this.#length -= count
    return first.subarray(0, count)
  }
}

/** Cuts what a server sends into messages. */
export class ResponseReader {
  readonly #bytes = new Bytes()

  read(chunk: Buffer): ReadonlyArray<Buffer> {
    this.#bytes.add(chunk)
    const messages: Array<Buffer> = []
    for (;;) {
      const header = this.#bytes.peek(headerBytes)
      const message = header && this.#bytes.take(header.readUInt32BE(1) + 1)
      if (message === undefined) return messages
      messages.push(message)
    }
  }
}

/** A client's messages up to one that asks for an answer: Query, Sync or Flush. None runs until all have arrived. */
export type Request = Readonly<{ messages: ReadonlyArray<Buffer>; bytes: number; end: "Q" | "S" | "H" }>

/** Cuts what a client sends into requests. Throws `ProtocolViolation`, after which it is of no further use. */
export class RequestReader {
  readonly #bytes = new Bytes()
  #started = false
  #messages: Array<Buffer> = []
  #size = 0;

  *read(chunk: Buffer): Generator<Request | "Startup" | "Terminate"> {
    this.#bytes.add(chunk)
    if (!this.#started) {
      if (!this.#takeStartup()) return
      this.#started = true
      yield "Startup"
    }
    for (let message = this.#takeMessage(); message !== undefined; message = this.#takeMessage()) {
      const type = typeOf(message)
      if (type === "X") return yield "Terminate"
      // Postgres too ignores what is left of a COPY that has failed.
      if ("dcf".includes(type)) continue
      this.#messages.push(message)
      this.#size += message.length
      if (type === "Q" || type === "S" || type === "H") {
        const request: Request = { messages: this.#messages, bytes: this.#size, end: type }
        this.#messages = []
        this.#size = 0
        yield request
      }
    }
  }

  #takeStartup(): boolean {
    const header = this.#bytes.peek(8)
    if (header === undefined) return false
    const length = header.readUInt32BE(0)
    if (length < 8 || length > maxStartupBytes || header.readUInt32BE(4) !== protocolVersion) {
      throw new ProtocolViolation("The embedded database speaks only version 3.0 of the Postgres protocol, without TLS")
    }
    return this.#bytes.take(length) !== undefined
  }

  #takeMessage(): Buffer | undefined {
    const header = this.#bytes.peek(headerBytes)
    if (header === undefined) return undefined
    const length = header.readUInt32BE(1) + 1
    if (!"QPBDECHSXdcf".includes(typeOf(header)) || length < headerBytes) {
      throw new ProtocolViolation(`The embedded database does not understand a message of type ${header.readUInt8(0)}`)
    }
    if (this.#size + length > maxRequestBytes || this.#messages.length >= maxRequestMessages) {
      throw new ProtocolViolation(
        `A request to the embedded database is limited to ${maxRequestBytes / 2 ** 20} MiB, parameters included, and ` +
          `${maxRequestMessages} messages. Send less at a time`
      )
    }
    return this.#bytes.take(length)
  }
}
