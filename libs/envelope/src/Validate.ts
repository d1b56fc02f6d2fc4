import { Either } from "effect"
import { defaults, envelopeLimits, maxInt64, maxUint64 } from "./Defaults.js"
import type { Envelope } from "./Envelope.js"
import { type EnvelopeError, refuse } from "./Errors.js"
import { serialize, serializeAllowlist, tooLarge } from "./Wire.js"

export type Unsigned = Omit<Envelope, "signature">

const headerNames = [
  "v",
  "id",
  "kind",
  "nonce",
  "issuer_role",
  "issuer_session",
  "policy_authority",
  "target_task",
  "target_worker_session"
]

const headersOf = (e: Unsigned) => [
  e.version,
  e.id,
  e.kind,
  e.nonce,
  e.issuerRole,
  e.issuerSession,
  e.policyAuthority,
  e.targetTask,
  e.targetWorkerSession
]

const unusual = /[^ -~]/

/** Header fields are signed unescaped, so a line feed in one would let the signature fit a second envelope. */
export const headerFault = (value: string): string | undefined => {
  if (typeof value !== "string" || value === "") return "is missing"
  if (value.length <= envelopeLimits.headerField && !unusual.test(value)) return undefined
  if (Buffer.byteLength(value) > envelopeLimits.headerField) {
    return `is longer than the limit of ${envelopeLimits.headerField} bytes`
  }
  if (/\p{Cc}/u.test(value)) return "holds a control character"
  return value.isWellFormed() ? undefined : "holds a lone surrogate"
}

const missing = (e: Unsigned): string | undefined => {
  const at = headersOf(e).findIndex((value) => !value)
  if (at >= 0) return `${headerNames[at]} is missing.`
  if (e.sequence === 0n) return "seq is missing."
  if (e.leaseGeneration < 0n) return "lease_generation is negative."
  if (e.issuedAt < 1n || e.expiresAt < 1n) return "issued_at and expires_at must both be 1 or more."
  return e.expiresAt < e.issuedAt ? "expires_at is before issued_at." : undefined
}

const within = (value: bigint, max: bigint) => typeof value === "bigint" && value >= 0n && value <= max
const isText = (value: string) => typeof value === "string" && value.isWellFormed()

const malformed = (e: Unsigned): string | undefined => {
  if (e.version !== defaults.version) return `v is not "${defaults.version}".`
  const headers = headersOf(e)
  const faulty = headers.findIndex(headerFault)
  if (faulty >= 0) return `${headerNames[faulty]} ${headerFault(headers[faulty] as string)}.`
  if (!within(e.sequence, maxUint64)) return "seq is not an unsigned 64-bit integer."
  if (!within(e.leaseGeneration, maxInt64)) return "lease_generation is not a 64-bit integer."
  if (!within(e.issuedAt, maxInt64) || !within(e.expiresAt, maxInt64)) return "A time is not a 64-bit integer."
  if (!isText(e.body)) return "body is not well-formed text."
  if (!e.scope) return undefined
  const { packageAllowlist, exclusive, note } = e.scope
  if (typeof exclusive !== "boolean") return "exclusive is not a boolean."
  if (!isText(note)) return "note is not well-formed text."
  if (!Array.isArray(packageAllowlist)) return "package_allowlist is not a list."
  // A list of one empty entry is signed like no list, which means no limit.
  const at = packageAllowlist.findIndex((name: string) => !isText(name) || name === "" || name.includes("\0"))
  return at < 0 ? undefined : `package_allowlist[${at}] is empty, holds NUL or is not well-formed text.`
}

// No UTF-16 unit takes more than six bytes on the wire, so most envelopes need not be written out to be measured.
const widest = 6
const signature = `sha256=${"0".repeat(64)}`

const checkSize = (e: Unsigned): Either.Either<void, EnvelopeError> => {
  const names = e.scope?.packageAllowlist ?? []
  const listed = names.reduce((units, name) => units + name.length + 1, 1)
  const { allowlist, envelope } = envelopeLimits
  if (listed > allowlist || (listed * widest > allowlist && Buffer.byteLength(serializeAllowlist(names)) > allowlist)) {
    return refuse("NotControl", `package_allowlist is larger than the limit of ${allowlist} bytes.`)
  }
  const free = e.body.length + (e.scope?.note.length ?? 0)
  if (free * widest < envelope / 2) return Either.void
  return free > envelope || Buffer.byteLength(serialize({ ...e, signature })) > envelope ? tooLarge() : Either.void
}

/** Checks all that needs neither a secret nor a session. Both signing and receiving begin with it. */
export const validate = (envelope: Unsigned): Either.Either<void, EnvelopeError> => {
  const absent = missing(envelope)
  if (absent !== undefined) return refuse("MissingFields", absent)
  if (envelope.kind !== defaults.kind) return refuse("UnknownKind", `kind is not ${defaults.kind}.`)
  if (!envelope.scope && envelope.body === "") return refuse("EmptyScope", "A correction needs a scope or a body.")
  const fault = malformed(envelope)
  return fault === undefined ? checkSize(envelope) : refuse("NotControl", fault)
}
