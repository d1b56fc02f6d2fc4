import { hash, timingSafeEqual } from "node:crypto"
import { Either } from "effect"
import type { Envelope } from "./Envelope.js"
import { type EnvelopeError, refuse } from "./Errors.js"
import { cloneScope, type Scope } from "./Scope.js"
import { type Keys, keysOf, type Secrets } from "./Secrets.js"
import { type Unsigned, validate } from "./Validate.js"

export const sha256 = (input: string | Uint8Array): string => hash("sha256", input, "hex")

const special = /[\\;,=\n]/
const escape = (text: string) => (special.test(text) ? text.replace(/[\\;,=]/g, "\\$&").replaceAll("\n", "\\n") : text)

const canonicalScope = ({ exclusive, note, packageAllowlist }: Scope) =>
  `exclusive=${exclusive ? 1 : 0};note=${escape(note)};pkgs=${packageAllowlist.map(escape).join(",")}`

/** The text that is signed. It stands for one envelope only if that envelope passes `validate`. */
export const canonical = (e: Unsigned): string =>
  `v1\nid=${e.id}\nkind=${e.kind}\nseq=${e.sequence}\nnonce=${e.nonce}\nissuer_role=${e.issuerRole}\n` +
  `issuer_session=${e.issuerSession}\npolicy_authority=${e.policyAuthority}\ntarget_task=${e.targetTask}\n` +
  `lease_generation=${e.leaseGeneration}\ntarget_worker_session=${e.targetWorkerSession}\n` +
  `issued_at=${e.issuedAt}\nexpires_at=${e.expiresAt}\nbody_sha256=${sha256(e.body)}\n` +
  `scope=${e.scope ? canonicalScope(e.scope) : ""}`

const prefix = "sha256="
const wellFormed = /^sha256=[0-9a-fA-F]{64}$/

// Reused, so that comparing allocates nothing.
const [claimed, computed] = [Buffer.alloc(32), Buffer.alloc(32)]

const fits = (keys: Keys, text: string, hex: string): boolean => {
  claimed.write(hex, "hex")
  let found = false
  // Every key is tried, so that the time taken does not tell which one fits.
  for (const mac of keys) {
    computed.write(mac(text), "hex")
    found = timingSafeEqual(computed, claimed) || found
  }
  return found
}

export const signWith = ([mac]: Keys, envelope: Unsigned): Either.Either<Envelope, EnvelopeError> =>
  Either.map(validate(envelope), () => ({
    ...envelope,
    scope: cloneScope(envelope.scope),
    signature: prefix + mac(canonical(envelope))
  }))

/** Signs a valid envelope with the first secret. */
export const sign = (secrets: Secrets, envelope: Unsigned): Either.Either<Envelope, EnvelopeError> =>
  Either.flatMap(keysOf(secrets), (keys) => signWith(keys, envelope))

/** A valid envelope that a holder of a secret signed, for whichever session. */
export interface Authentic {
  readonly envelope: Envelope
  readonly digest: string
}

export const authenticate = (keys: Keys, envelope: Envelope): Either.Either<Authentic, EnvelopeError> =>
  Either.flatMap(validate(envelope), () => {
    if (!wellFormed.test(envelope.signature)) return refuse("InvalidSignature", "sig is not sha256= and 64 hex digits.")
    const text = canonical(envelope)
    return fits(keys, text, envelope.signature.slice(prefix.length))
      ? Either.right({ envelope, digest: sha256(text) })
      : refuse("InvalidSignature", "The signature fits none of the secrets.")
  })

/** Whether the envelope is valid and signed with one of the secrets. It checks no binding, time or sequence. */
export const verify = (secrets: Secrets, envelope: Envelope): boolean =>
  Either.isRight(Either.flatMap(keysOf(secrets), (keys) => authenticate(keys, envelope)))
