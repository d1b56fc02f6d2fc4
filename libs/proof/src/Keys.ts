// Ed25519 keys in the text forms of C2SP signed notes.
import { createPrivateKey, createPublicKey, hash, type KeyObject, randomBytes } from "node:crypto"
import { Either } from "effect"

export interface PublicKey {
  readonly name: string
  /** Four bytes in hex. */
  readonly id: string
  readonly key: KeyObject
  /** `name+id+key`, as a verifier is given it. */
  readonly text: string
}

export interface SigningKey {
  readonly public: PublicKey
  readonly secret: KeyObject
}

const ed25519 = Buffer.of(1)
/** What comes before the seed in PKCS #8, by RFC 8410. */
const seedPrefix = Buffer.from("302e020100300506032b657004220420", "hex")
const secretPrefix = "PRIVATE+KEY+"

/** Narrower than the format allows, so that a key needs no quoting in a list, a shell or an environment file. */
export const isKeyName = (name: string): boolean => /^[\w.:/@-]{1,200}$/.test(name)

const spell = (name: string, id: string, bytes: Buffer): string =>
  `${name}+${id}+${Buffer.concat([ed25519, bytes]).toString("base64")}`

const partsOf = (text: string): { readonly name: string; readonly bytes: Buffer } | undefined => {
  const [, name = "", encoded = ""] = /^([^+]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})$/.exec(text) ?? []
  return isKeyName(name) ? { name, bytes: Buffer.from(encoded, "base64").subarray(1) } : undefined
}

const publicKeyOf = (name: string, bytes: Buffer): PublicKey => {
  const id = hash("sha256", Buffer.concat([Buffer.from(`${name}\n`), ed25519, bytes])).slice(0, 8)
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: bytes.toString("base64url") } })
  return { name, id, key, text: spell(name, id, bytes) }
}

const signingKeyOf = (name: string, seed: Buffer): SigningKey & { readonly text: string } => {
  const secret = createPrivateKey({ format: "der", type: "pkcs8", key: Buffer.concat([seedPrefix, seed]) })
  const known = publicKeyOf(name, Buffer.from(secret.export({ format: "jwk" }).x as string, "base64url"))
  return { public: known, secret, text: secretPrefix + spell(name, known.id, seed) }
}

export const generateKey = (name: string): { readonly signingKey: string; readonly publicKey: string } => {
  const made = signingKeyOf(name, randomBytes(32))
  return { signingKey: made.text, publicKey: made.public.text }
}

// A key is read by writing it out again, which checks its algorithm and its id. No message quotes it: it may be secret.

const readPublicKey = (text: string): Either.Either<PublicKey, string> => {
  if (text.startsWith(secretPrefix))
    return Either.left("This is a signing key. Keep it secret, and give its public key.")
  const parts = partsOf(text)
  const key = parts && publicKeyOf(parts.name, parts.bytes)
  return key?.text === text
    ? Either.right(key)
    : Either.left("A public key must be NAME+ID+KEY, exactly as `countersign keygen` printed it.")
}

const readSigningKey = (text: string): Either.Either<SigningKey, string> => {
  const parts = partsOf(text.slice(secretPrefix.length))
  const key = parts && signingKeyOf(parts.name, parts.bytes)
  return key?.text === text
    ? Either.right({ public: key.public, secret: key.secret })
    : Either.left(`A signing key must be ${secretPrefix}NAME+ID+KEY, exactly as \`countersign keygen\` printed it.`)
}

/** One key, or several in an array or with commas or spaces between. */
export type KeyList = string | ReadonlyArray<string>

const each = (keys: KeyList): ReadonlyArray<string> =>
  [
    ...new Set(
      [keys]
        .flat()
        .join()
        .split(/[\s,]+/)
    )
  ].filter(Boolean)

export const readPublicKeys = (keys: KeyList): Either.Either<ReadonlyArray<PublicKey>, string> =>
  Either.all(each(keys).map(readPublicKey))

export const readSigningKeys = (keys: KeyList): Either.Either<ReadonlyArray<SigningKey>, string> =>
  Either.all(each(keys).map(readSigningKey))
