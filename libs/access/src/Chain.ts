import {
  addDuration,
  AuthorizationDenied,
  type Caller,
  formatPrincipal,
  InvalidInput,
  isPerson,
  type Principal,
  principalOf,
  samePrincipal,
  type Timestamp
} from "@countersign/model"
import { Duration, Either } from "effect"
import type { DelegationStatus, Grant, Link } from "./Delegation.js"
import { lacks } from "./Permission.js"
import { scopes } from "./Scopes.js"

/** A delegation and those above it, from the root down. It is empty for a caller who acts in their own right. */
export type Chain = ReadonlyArray<Link>

const longestChain = 8
const defaultLifetime = Duration.hours(24)

const denied = (reason: AuthorizationDenied["reason"], message: string): AuthorizationDenied =>
  new AuthorizationDenied({ reason, message })

export const parentOf = (link: Link): Principal => ({ type: link.parentPrincipalType, id: link.parentPrincipalId })
const childOf = (link: Link): Principal => ({ type: link.childPrincipalType, id: link.childPrincipalId })

/** Infinity when no link has a budget. */
export const usesLeft = (chain: Chain): number =>
  Math.min(...chain.map(({ budget, used }) => (budget ?? Infinity) - used))

export const statusOf = (chain: Chain, now: Timestamp): DelegationStatus => {
  if (chain.some(({ revokedAt }) => revokedAt !== null)) return "revoked"
  if (chain.some(({ expiresAt }) => now >= expiresAt)) return "expired"
  return usesLeft(chain) <= 0 ? "exhausted" : "active"
}

const endings = {
  revoked: ["DelegationRevoked", "has been revoked"],
  expired: ["DelegationExpired", "has expired"],
  exhausted: ["DelegationExhausted", "has used up its budget"]
} as const

/** Why nothing more may run under a chain, or undefined while it may. */
export const ended = (chain: Chain, now: Timestamp): AuthorizationDenied | undefined => {
  const status = statusOf(chain, now)
  if (status === "active") return undefined
  const [reason, words] = endings[status]
  return denied(reason, `Delegation ${chain.at(-1)?.id}, or one above it, ${words}. Ask for a new one.`)
}

/**
 * The caller with the chain's authority. A budget that has run out is not refused here but when a command starts,
 * so that the call that spent the last use can still be replayed.
 */
export const actUnder = (
  caller: Caller,
  chain: Chain,
  ownScopes: ReadonlyArray<string> | null | undefined,
  now: Timestamp
): Either.Either<Caller, AuthorizationDenied> => {
  const link = chain.at(-1)
  if (link?.organizationId !== caller.actor.organizationId) {
    return Either.left(denied("DelegationNotFound", "There is no such delegation in this organization."))
  }
  if (!samePrincipal(childOf(link), principalOf(caller.actor))) {
    return Either.left(denied("NotDelegate", `Delegation ${link.id} was granted to another principal.`))
  }
  const refusal = ended(chain, now)
  if (refusal !== undefined && refusal.reason !== "DelegationExhausted") return Either.left(refusal)
  const lent = link.scopes.filter((scope) => ownScopes?.includes(scope) ?? true)
  return Either.right({ ...caller, scopes: lent, delegation: { id: link.id, delegators: chain.map(parentOf) } })
}

export interface GrantRequest {
  readonly to: Principal
  readonly scopes: ReadonlyArray<string>
  readonly lifetime?: number | null | undefined
  readonly budget?: number | null | undefined
  readonly source?: string | null | undefined
}

/** A child never gets more scope, time or budget than its parent has left. What it does not ask for, it inherits. */
export const grantFor = (
  grantor: Caller,
  above: Chain,
  asked: GrantRequest,
  facts: Pick<Grant, "id" | "grantedActionId" | "grantedAt">
): Either.Either<Grant, AuthorizationDenied | InvalidInput> => {
  const exceeds = (what: string): Either.Either<never, AuthorizationDenied> =>
    Either.left(denied("ExceedsParent", `A delegation cannot give more than its grantor has: ${what}.`))
  const parent = principalOf(grantor.actor)
  const principals = [...above.map(parentOf), parent]
  const [root = parent] = principals
  const refusal = ended(above, facts.grantedAt)
  if (refusal !== undefined) return Either.left(refusal)
  if (grantor.session !== null) {
    const message =
      "A caller who is bound to a control session cannot delegate: no correction would reach its delegate."
    return Either.left(denied("BoundToSession", message))
  }
  if (principals.some((each) => samePrincipal(each, asked.to))) {
    const message = `to is ${formatPrincipal(asked.to)}, who is already on this chain.`
    return Either.left(new InvalidInput({ field: "to", message }))
  }
  if (above.length >= longestChain) {
    return Either.left(new InvalidInput({ field: "to", message: `A chain is limited to ${longestChain} delegations.` }))
  }

  const lacking = asked.scopes.filter((scope) => !grantor.scopes.includes(scope))
  if (lacking.length > 0) return exceeds(`the grantor lacks the scope ${lacking.join(" and ")}`)
  const latest = above.at(-1)?.expiresAt
  const wanted = addDuration(facts.grantedAt, asked.lifetime ?? defaultLifetime)
  const tooLate = latest !== undefined && wanted > latest
  if (tooLate && asked.lifetime) return exceeds(`the grantor's own expires at ${latest}`)
  const left = usesLeft(above)
  if ((asked.budget ?? 0) > left) return exceeds(`the grantor has ${left} uses left`)

  return Either.right({
    ...facts,
    organizationId: grantor.actor.organizationId,
    rootPrincipalType: root.type,
    rootPrincipalId: root.id,
    parentPrincipalType: parent.type,
    parentPrincipalId: parent.id,
    childPrincipalType: asked.to.type,
    childPrincipalId: asked.to.id,
    ancestorIds: above.map(({ id }) => id),
    source: asked.source ?? "direct",
    scopes: [...new Set(asked.scopes)],
    budget: asked.budget ?? (Number.isFinite(left) ? left : null),
    expiresAt: tooLate ? latest : wanted
  })
}

const isOnChain = ({ actor }: Caller, chain: Chain): boolean =>
  chain.flatMap((link) => [parentOf(link), childOf(link)]).some((each) => samePrincipal(each, principalOf(actor)))

/** Taking authority away is safe, so anyone on the chain may, and so may a person who can operate. */
export const mayNotRevoke = (caller: Caller, chain: Chain): AuthorizationDenied | undefined => {
  if (isOnChain(caller, chain)) return undefined
  if (lacks(caller, { anyOf: [scopes.operate] })) {
    return denied(
      "NotOnChain",
      `Only a principal on its chain, or staff with the scope ${scopes.operate}, may revoke it.`
    )
  }
  return isPerson(caller)
    ? undefined
    : denied("NotOnChain", "Only a person, or a principal on its chain, may revoke a delegation.")
}
