import { Either } from "effect"
import { envelopeLimits, maxInt64, maxUint64, minInt64 } from "./Defaults.js"
import type { Envelope } from "./Envelope.js"
import { EnvelopeError, refuse } from "./Errors.js"
import type { Scope } from "./Scope.js"
import { decodeText, hasCaseVariant, isObject, quote, readJson, type StrictJson } from "./StrictJson.js"

export const serializeAllowlist = (names: ReadonlyArray<string>): string => `[${names.map(quote).join(",")}]`

const serializeScope = ({ packageAllowlist, exclusive, note }: Scope): string =>
  (packageAllowlist.length > 0 ? `{"package_allowlist":${serializeAllowlist(packageAllowlist)},` : "{") +
  `"exclusive":${exclusive}` +
  (note === "" ? "}" : `,"note":${quote(note)}}`)

/** The wire text, byte for byte as Go writes it. */
export const serialize = (e: Envelope): string =>
  `{"v":${quote(e.version)},"id":${quote(e.id)},"kind":${quote(e.kind)},"seq":${e.sequence},` +
  `"nonce":${quote(e.nonce)},"issuer_role":${quote(e.issuerRole)},"issuer_session":${quote(e.issuerSession)},` +
  `"policy_authority":${quote(e.policyAuthority)},"target_task":${quote(e.targetTask)},` +
  `"lease_generation":${e.leaseGeneration},"target_worker_session":${quote(e.targetWorkerSession)},` +
  `"issued_at":${e.issuedAt},"expires_at":${e.expiresAt},"body":${quote(e.body)},` +
  (e.scope ? `"scope":${serializeScope(e.scope)},` : "") +
  `"sig":${quote(e.signature)}}`

const malformed = (message: string): never => {
  throw new EnvelopeError({ reason: "NotControl", message })
}

const catching = <A>(read: () => A): Either.Either<A, EnvelopeError> => {
  try {
    return Either.right(read())
  } catch (error) {
    if (error instanceof EnvelopeError) return Either.left(error)
    throw error
  }
}

/** Reads members by name and type. One that is absent or null is its type's zero. */
const recordOf = (what: string, json: StrictJson, names: ReadonlyArray<string>) => {
  if (!isObject(json)) return malformed(`The ${what} is not a JSON object.`)
  if (hasCaseVariant(json, names)) return malformed(`The ${what} has a key that differs from another only by case.`)
  return {
    get: (name: string): StrictJson => json.get(name) ?? null,
    string: (name: string): string => {
      const value = json.get(name) ?? ""
      return typeof value === "string" ? value : malformed(`${name} is not a string.`)
    },
    integer: (name: string, min = minInt64, max = maxInt64): bigint => {
      const value = json.get(name) ?? 0n
      if (typeof value === "bigint" && value >= min && value <= max) return value
      return malformed(`${name} is not an integer from ${min} to ${max}.`)
    }
  }
}

const scopeFrom = (json: StrictJson): Scope | null => {
  if (json === null) return null
  const record = recordOf("scope", json, ["package_allowlist", "exclusive", "note"])
  const packageAllowlist = record.get("package_allowlist") ?? []
  const exclusive = record.get("exclusive") ?? false
  if (!Array.isArray(packageAllowlist) || !packageAllowlist.every((name) => typeof name === "string")) {
    return malformed("package_allowlist is not a list of strings.")
  }
  if (typeof exclusive !== "boolean") return malformed("exclusive is not a boolean.")
  return { packageAllowlist, exclusive, note: record.string("note") }
}

/** A scope in its wire form, which state files share. */
export const readScope = (json: StrictJson): Either.Either<Scope | null, EnvelopeError> =>
  catching(() => scopeFrom(json))

// Leaves escaped surrogates, and integers that might be out of range, to the full reader.
const plain = String.raw`[^"\\\x00-\x1f]*`
const escaped = String.raw`${plain}(?:\\(?:["\\/bfnrt]|u[0-9a-cefA-CEF][0-9a-fA-F]{3})${plain})*`
const header = `"(${plain})"`
const integer = String.raw`(0|[1-9]\d{0,17})`
const members = {
  v: header,
  id: header,
  kind: header,
  seq: integer,
  nonce: header,
  issuer_role: header,
  issuer_session: header,
  policy_authority: header,
  target_task: header,
  lease_generation: integer,
  target_worker_session: header,
  issued_at: integer,
  expires_at: integer,
  body: `"(${escaped})"`,
  scope:
    String.raw`\{(?:"package_allowlist":(\["${escaped}"(?:,"${escaped}")*\]),)?` +
    String.raw`"exclusive":(true|false)(?:,"note":"(${escaped})")?\}`,
  sig: header
}
const names = Object.keys(members)
const compact = new RegExp(
  `^\\{${Object.entries(members)
    .map(([name, value]) => (name === "scope" ? `(?:"scope":${value},)?` : `"${name}":${value},`))
    .join("")
    .slice(0, -1)}\\}\\r?\\n?$`
)

const unescape = (text: string) => (text.includes("\\") ? (JSON.parse(`"${text}"`) as string) : text)

/** The form that honest writers use has each key once and in place, so one pattern both checks and reads it. */
const readCompact = (text: string): Envelope | undefined => {
  // A capture keeps the whole text alive for as long as the session remembers the id.
  const found = text.length <= 4096 ? compact.exec(text) : null
  if (found === null) return undefined
  return {
    version: found[1] as string,
    id: found[2] as string,
    kind: found[3] as string,
    sequence: BigInt(found[4] as string),
    nonce: found[5] as string,
    issuerRole: found[6] as string,
    issuerSession: found[7] as string,
    policyAuthority: found[8] as string,
    targetTask: found[9] as string,
    leaseGeneration: BigInt(found[10] as string),
    targetWorkerSession: found[11] as string,
    issuedAt: BigInt(found[12] as string),
    expiresAt: BigInt(found[13] as string),
    body: unescape(found[14] as string),
    scope:
      found[16] === undefined
        ? null
        : {
            packageAllowlist: JSON.parse(found[15] ?? "[]") as Array<string>,
            exclusive: found[16] === "true",
            note: unescape(found[17] ?? "")
          },
    signature: found[18] as string
  }
}

const envelopeFrom = (json: StrictJson): Envelope => {
  const { get, integer, string } = recordOf("envelope", json, names)
  return {
    version: string("v"),
    id: string("id"),
    kind: string("kind"),
    sequence: integer("seq", 0n, maxUint64),
    nonce: string("nonce"),
    issuerRole: string("issuer_role"),
    issuerSession: string("issuer_session"),
    policyAuthority: string("policy_authority"),
    targetTask: string("target_task"),
    leaseGeneration: integer("lease_generation"),
    targetWorkerSession: string("target_worker_session"),
    issuedAt: integer("issued_at"),
    expiresAt: integer("expires_at"),
    body: string("body"),
    scope: scopeFrom(get("scope")),
    signature: string("sig")
  }
}

export const tooLarge = (): Either.Either<never, EnvelopeError> =>
  refuse("NotControl", `The envelope is larger than the limit of ${envelopeLimits.envelope} bytes.`)

export const parse = (raw: string | Uint8Array): Either.Either<Envelope, EnvelopeError> => {
  if (typeof raw !== "string" && !ArrayBuffer.isView(raw))
    return refuse("NotControl", "The input is not text or bytes.")
  if (raw.length > envelopeLimits.envelope || Buffer.byteLength(raw) > envelopeLimits.envelope) return tooLarge()
  return Either.flatMap(decodeText(raw), (text) => {
    const envelope = readCompact(text)
    if (envelope !== undefined) return Either.right(envelope)
    return Either.flatMap(readJson(text), (json) => catching(() => envelopeFrom(json)))
  })
}

export interface Untrusted {
  readonly envelope: Envelope
  readonly trust: "untrusted"
}

/** Reads text that claims to be an envelope, and checks only its form. */
export const parseUntrusted = (raw: string | Uint8Array): Either.Either<Untrusted, EnvelopeError> =>
  Either.map(parse(raw), (envelope) => ({ envelope, trust: "untrusted" }))

/** No text is control for what it says or how it looks. Only a session can trust an envelope. */
export const classify = (_text: string | Uint8Array): "untrusted" => "untrusted"
