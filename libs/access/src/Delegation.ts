import { PrincipalType } from "@countersign/model"
import { Schema } from "effect"

export const DelegationStatus = Schema.Literal("active", "revoked", "expired", "exhausted")
export type DelegationStatus = typeof DelegationStatus.Type

const Grant = Schema.Struct({
  id: Schema.String,
  organizationId: Schema.String,
  /** Whose authority this is in the end. */
  rootPrincipalType: PrincipalType,
  rootPrincipalId: Schema.String,
  /** Who granted this link. */
  parentPrincipalType: PrincipalType,
  parentPrincipalId: Schema.String,
  /** Who may act under it. */
  childPrincipalType: PrincipalType,
  childPrincipalId: Schema.String,
  /** The delegations above this one, from the root down. */
  ancestorIds: Schema.Array(Schema.String),
  /** Where the grant came from, in the application's words. */
  source: Schema.String,
  scopes: Schema.Array(Schema.String),
  /** How many calls may run under it and its descendants together. Null for no limit. */
  budget: Schema.NullOr(Schema.Int),
  grantedActionId: Schema.String,
  grantedAt: Schema.String,
  expiresAt: Schema.String
})
export type Grant = typeof Grant.Type

/** One link, as its own entries have it. */
export const Link = Schema.Struct({
  ...Grant.fields,
  /** Counted only where there is a budget. */
  used: Schema.Int,
  revokedAt: Schema.NullOr(Schema.String)
})
export type Link = typeof Link.Type

export interface Delegation extends Link {
  /** Of the whole chain: a delegation whose parent was revoked is `revoked`. */
  readonly status: DelegationStatus
  /** The least that any budget on its chain has left. Null when none has a limit. */
  readonly usesLeft: number | null
}

export const DelegationShape = Schema.Struct({
  ...Link.fields,
  status: DelegationStatus,
  usesLeft: Schema.NullOr(Schema.Int)
})

// Later events carry the running count, so a link is its first event and its last, however often it was used.
export const Event = Schema.Union(
  Schema.TaggedStruct("Granted", { grant: Grant }),
  Schema.TaggedStruct("Used", { used: Schema.Int }),
  Schema.TaggedStruct("Revoked", { used: Schema.Int, at: Schema.String, comment: Schema.NullOr(Schema.String) })
)
export type Event = typeof Event.Type

export const evolve = (link: Link | undefined, event: Event): Link | undefined => {
  if (event._tag === "Granted") return { used: 0, revokedAt: null, ...event.grant }
  return link && { ...link, used: event.used, revokedAt: event._tag === "Revoked" ? event.at : link.revokedAt }
}
