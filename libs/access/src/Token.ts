import { randomBytes, timingSafeEqual } from "node:crypto"
import type { Projection } from "@countersign/ledger"
import {
  contextOf,
  derivedId,
  newId,
  PrincipalType,
  type RequestContext,
  sha256,
  type Timestamp
} from "@countersign/model"
import { Schema, Struct } from "effect"

const Binding = Schema.Struct({
  id: Schema.String,
  organizationId: Schema.String,
  name: Schema.NullOr(Schema.String),
  principalType: PrincipalType,
  principalId: Schema.String,
  actorType: Schema.NullOr(Schema.String),
  /** Null under a delegation means all of its scopes. */
  scopes: Schema.NullOr(Schema.Array(Schema.String)),
  delegationId: Schema.NullOr(Schema.String),
  envelopeSession: Schema.NullOr(Schema.Struct({ workerSession: Schema.String, task: Schema.String })),
  createdAt: Schema.String,
  expiresAt: Schema.String
})

export const TokenRow = Schema.Struct({ ...Binding.fields, revokedAt: Schema.NullOr(Schema.String) })
type TokenRow = typeof TokenRow.Type

/** What a token stands for. Its secret is kept nowhere. */
export interface Token extends TokenRow {
  readonly status: "active" | "revoked" | "expired"
}

export interface StoredToken extends TokenRow {
  readonly secretHash: string
}

// A secret has 256 random bits, so its plain hash can stand in the ledger and in every export.
export const Event = Schema.Union(
  Schema.TaggedStruct("Created", { token: Binding, secretHash: Schema.String }),
  Schema.TaggedStruct("Revoked", { at: Schema.String })
)
export type Event = typeof Event.Type

export const tokens: Projection<StoredToken, Event> = {
  kind: "token",
  table: "tokens",
  decode: Schema.decodeUnknownSync(Event),
  evolve: (token, event) =>
    event._tag === "Created"
      ? { ...event.token, revokedAt: null, secretHash: event.secretHash }
      : token && { ...token, revokedAt: event.at },
  toRow: Struct.omit("secretHash")
}

export const view = (token: TokenRow | StoredToken, now: Timestamp): Token => ({
  ...Struct.omit(token as StoredToken, "secretHash"),
  status: token.revokedAt !== null ? "revoked" : now >= token.expiresAt ? "expired" : "active"
})

export const isTokenId = (text: string): boolean => /^tok_[0-9a-f]{32}$/.test(text)

/** The fixed prefix lets a secret scanner find one that has leaked. */
export const mint = (): { readonly id: string; readonly secret: string } => {
  const name = derivedId(newId())
  return { id: `tok_${name}`, secret: `cst_${name}_${randomBytes(32).toString("hex")}` }
}

/** Undefined for text that has not the form of our secrets. */
export const idOfSecret = (secret: string): string | undefined =>
  /^cst_[0-9a-f]{32}_[0-9a-f]{64}$/.test(secret) ? `tok_${secret.slice(4, 36)}` : undefined

export const matches = ({ secretHash }: StoredToken, secret: string): boolean =>
  timingSafeEqual(Buffer.from(sha256(secret)), Buffer.from(secretHash))

/** The token's id is the session of all that is done with it. A new token for one principal can replay its commands. */
export const contextFor = (token: TokenRow): RequestContext => ({
  ...contextOf({ type: token.principalType, id: token.principalId }),
  ...Struct.pick(token, "organizationId", "actorType", "scopes", "delegationId", "envelopeSession"),
  sessionId: token.id
})
