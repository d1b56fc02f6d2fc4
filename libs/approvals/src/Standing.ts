// A standing approval: what votes give, and which later calls it serves. No I/O.
import {
  addDuration,
  AuthorizationDenied,
  type Caller,
  derivedId,
  type SelectedAction,
  satisfies,
  targetNarrows,
  type Timestamp
} from "@countersign/model"
import { type StandingApproval, StandingGrant, type StandingTerms } from "@countersign/model/shapes"
import { higherRisk } from "@countersign/rules"
import { Duration, Either, Schema, Struct } from "effect"
import type { Approval, Terms } from "./Approval.js"
import { votesNeeded } from "./Tally.js"

// Later events carry the running count, so the state is the first event and the last, however often it was used.
export const Event = Schema.Union(
  Schema.TaggedStruct("Granted", { grant: StandingGrant }),
  Schema.TaggedStruct("Used", { used: Schema.Int }),
  Schema.TaggedStruct("Revoked", { used: Schema.Int, comment: Schema.NullOr(Schema.String) }),
  Schema.TaggedStruct("Superseded", { used: Schema.Int })
)
export type Event = typeof Event.Type

export const evolve = (standing: StandingApproval | undefined, event: Event): StandingApproval | undefined => {
  if (event._tag === "Granted") return { status: "active", used: 0, ...event.grant }
  if (standing === undefined) return undefined
  const { _tag, used } = event
  if (_tag === "Used") return { ...standing, used, status: used < standing.uses ? "active" : "exhausted" }
  return { ...standing, used, status: _tag === "Revoked" ? "revoked" : "superseded" }
}

/** It expires by the clock, and no entry says so. */
export const asOf = (standing: StandingApproval, now: Timestamp): StandingApproval =>
  standing.status === "active" && now >= standing.expiresAt ? { ...standing, status: "expired" } : standing

export const standingIdOf = (approvalId: string): string => `sta_${derivedId(approvalId)}`

export const isStandingId = (text: string): boolean => /^sta_[0-9a-f]{32}$/.test(text)

const targetFields = [
  "organizationId",
  "requestedByPrincipalType",
  "requestedByPrincipalId",
  "delegationId",
  "deployment",
  "actionName",
  "actionVersion",
  "targetType",
  "targetId"
] as const

export const targetKeyOf = (terms: Pick<Terms, (typeof targetFields)[number]>): string =>
  derivedId(...targetFields.map((field) => terms[field]))

/** The `targetKey` of the standing approvals that could serve a call. */
export const standingKeyOf = (
  { actor, delegation }: Caller,
  { deployment, name, version }: SelectedAction,
  { targetType, targetId }: Pick<Terms, "targetType" | "targetId">
): string =>
  targetKeyOf({
    organizationId: actor.organizationId,
    requestedByPrincipalType: actor.principalType,
    requestedByPrincipalId: actor.principalId,
    delegationId: delegation?.id ?? null,
    deployment,
    actionName: name,
    actionVersion: version,
    targetType,
    targetId
  })

export interface AskedTerms {
  readonly for: number
  readonly uses?: number | null | undefined
  readonly only?: StandingTerms["only"] | null | undefined
}

/** What a vote asks for with its defaults, if the policy permits that much. */
export const permittedTerms = (
  request: Pick<Terms, "policy" | "actionName" | "targetId">,
  asked: AskedTerms
): Either.Either<StandingTerms, AuthorizationDenied> => {
  const refuse = (why: string): Either.Either<never, AuthorizationDenied> =>
    Either.left(new AuthorizationDenied({ reason: "StandingNotPermitted", message: `${why} No vote was recorded.` }))
  const most = request.policy.standing
  if (most === undefined) {
    return refuse(
      'The policy of this request permits no standing approval. To permit one, add standing: { for: "8 hours" } ' +
        "to the policy of the action and of each rule that holds the call."
    )
  }
  const widest = targetNarrows(request) ? "target" : "command"
  if (asked.only === "target" && widest === "command")
    return refuse(`No target bounds a call of ${request.actionName}, so a standing approval covers only this command.`)
  const terms = { millis: asked.for, uses: asked.uses ?? most.uses, only: asked.only ?? widest }
  return terms.millis <= most.millis && terms.uses <= most.uses
    ? Either.right(terms)
    : refuse(
        `The policy permits a standing approval for at most ${Duration.format(most.millis)} and ${most.uses} uses.`
      )
}

/** Whether the votes that ask for a standing approval meet the policy by themselves. */
export const giveStanding = ({ policy, votes }: Pick<Approval, "policy" | "votes">): boolean =>
  votesNeeded({ policy, votes: votes.filter(({ standing }) => standing) }) === 0

/** For a request that has just been approved with a standing approval: the least that any of its voters gave. */
export const grantOf = (approval: Approval, now: Timestamp): StandingGrant => {
  const given = approval.votes.flatMap(({ by, standing }) => (standing ? { by, ...standing } : []))
  return {
    id: standingIdOf(approval.id),
    approvalId: approval.id,
    principalType: approval.requestedByPrincipalType,
    principalId: approval.requestedByPrincipalId,
    ...Struct.pick(approval, "organizationId", "delegationId", "deployment", "actionName", "actionVersion"),
    ...Struct.pick(approval, "capabilityId", "capabilityVersion", "toolName", "targetType", "targetId"),
    ...Struct.pick(approval, "risk", "policy", "rules", "commandKey", "requestedActionId"),
    targetKey: targetKeyOf(approval),
    only: given.some(({ only }) => only === "command") ? "command" : "target",
    grantedBy: given.map(({ by }) => by),
    grantedAt: now,
    expiresAt: addDuration(now, Math.min(...given.map(({ millis }) => millis))),
    uses: Math.min(...given.map(({ uses }) => uses))
  }
}

/**
 * Whether it serves a call that would otherwise open a request with these terms. Another rule may hold this call than
 * held the first, so the time and the uses are also held to what this call's policy permits.
 */
export const serves = (standing: StandingApproval, terms: Terms, now: Timestamp): boolean => {
  const most = terms.policy.standing
  return (
    most !== undefined &&
    asOf(standing, now).status === "active" &&
    standing.used < most.uses &&
    now < addDuration(standing.grantedAt, most.millis) &&
    standing.targetKey === targetKeyOf(terms) &&
    (standing.only === "target" || standing.commandKey === terms.commandKey) &&
    (["capabilityId", "capabilityVersion", "toolName"] as const).every((field) => standing[field] === terms[field]) &&
    higherRisk(standing.risk, terms.risk) === standing.risk &&
    satisfies(standing.policy, terms.policy)
  )
}
