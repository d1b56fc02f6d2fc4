// How the ledger's records look in a terminal, wherever they are shown.
import type { Delegation } from "@countersign/access"
import { type Approval, type StandingApproval, type Tally, tallyOf } from "@countersign/approvals"
import {
  type ApprovalPolicy,
  type Entry,
  formatDuration,
  formatPrincipal,
  inert,
  inertJson,
  isMadeByRules,
  principalOf,
  type Requirement,
  requirementsOf
} from "@countersign/model"
import type { PayloadContents } from "@countersign/payloads"
import { Duration } from "effect"
import { count, fields, section, type Table, table } from "./Layout.js"

const target = ({ targetType, targetId }: Approval | Entry | StandingApproval): string => `${targetType}:${targetId}`

export const entryTable = {
  TIME: (entry) => entry.occurredAt,
  ID: (entry) => entry.id,
  ACTION: (entry) => entry.actionName,
  STATUS: (entry) => entry.status,
  PRINCIPAL: (entry) => formatPrincipal(principalOf(entry)),
  TARGET: target,
  SUMMARY: (entry) => entry.summary ?? ""
} satisfies Table<Entry>

export const delegationTable: Table<Delegation> = {
  ID: ({ id }) => id,
  STATUS: ({ status }) => status,
  FROM: (link) => `${link.parentPrincipalType}:${link.parentPrincipalId}`,
  TO: (link) => `${link.childPrincipalType}:${link.childPrincipalId}`,
  SCOPES: ({ scopes }) => scopes.join(","),
  USES: ({ used, budget }) => (budget === null ? "no limit" : `${used} of ${budget}`),
  LEFT: ({ usesLeft }) => String(usesLeft ?? ""),
  EXPIRES: ({ expiresAt }) => expiresAt
}

const requester = (approval: Approval): string =>
  `${approval.requestedByPrincipalType}:${approval.requestedByPrincipalId}`
const state = ({ status, usedAt, reopened }: Approval): string =>
  usedAt !== null ? `${status}, used` : reopened ? `${status}, reopened` : status

export const approvalTable: Table<Approval> = {
  ID: ({ id }) => id,
  STATUS: state,
  ACTION: ({ actionName }) => actionName,
  TARGET: target,
  RISK: ({ risk }) => risk,
  "REQUESTED BY": requester,
  EXPIRES: ({ expiresAt }) => expiresAt
}

const users = (ids: ReadonlyArray<string>): string => ids.map((id) => `user:${id}`).join(", ")

export const standingTable: Table<StandingApproval> = {
  ID: ({ id }) => id,
  STATUS: ({ status }) => status,
  FOR: ({ principalType, principalId }) => `${principalType}:${principalId}`,
  ACTION: ({ actionName }) => actionName,
  TARGET: target,
  ONLY: ({ only }) => only,
  USES: ({ used, uses }) => `${used} of ${uses}`,
  "GRANTED BY": ({ grantedBy }) => users(grantedBy),
  EXPIRES: ({ expiresAt }) => expiresAt
}

export const reachText = ({ millis, uses }: Readonly<{ millis: number; uses: number }>): string =>
  `${count(uses, "use")} in ${Duration.format(millis)}`

const voteTable: Table<Approval["votes"][number]> = {
  TIME: ({ at }) => at,
  VOTE: ({ vote, standing }) => (standing ? `${vote}, and ${reachText(standing)} for this ${standing.only}` : vote),
  BY: ({ by }) => `user:${by}`,
  COMMENT: ({ comment }) => comment ?? ""
}

const votesText = ({ approvedBy, quorum }: Tally): string => `${approvedBy.length} of ${quorum}`

const peopleText = ({ approvers, approverScope }: Pick<Requirement, "approvers" | "approverScope">): string =>
  [users(approvers ?? []), approverScope && `holders of ${approverScope}`].filter(Boolean).join(" or ") || "anyone"

/** What a policy asks of a vote in favour, whoever casts it. */
export const demandsText = ({ console, signedInWithinMillis: within }: ApprovalPolicy): string | null =>
  [console && "in the console", within && `within ${formatDuration(within)} of signing in`]
    .filter(Boolean)
    .join(", ") || null

const escalationText = ({ policy, escalatedAfterMillis }: Approval): string =>
  table<NonNullable<ApprovalPolicy["escalation"]>[number]>(
    {
      AFTER: ({ afterMillis }) => formatDuration(afterMillis),
      DUE: ({ afterMillis }) => (afterMillis <= (escalatedAfterMillis ?? -1) ? "yes" : "no"),
      TELLS: ({ tell }) => tell.join(", "),
      ADMITS: (step) =>
        requirementsOf(policy)
          .flatMap(({ admits = [] }) => admits.filter(({ afterMillis }) => afterMillis === step.afterMillis))
          .map(peopleText)
          .join("; ")
    },
    policy.escalation ?? []
  )

const requirementTable: Table<Tally> = {
  VOTES: votesText,
  FROM: peopleText,
  INDEPENDENT: ({ independent }) => (independent ? "yes" : "no"),
  "APPROVED BY": ({ approvedBy }) => users(approvedBy)
}

/** Null where no rule had a part in it. */
export const heldBy = ({ rules }: Approval): string | null => rules?.decidedBy.join(", ") || null

export const summaryText = ({ status, contents }: PayloadContents): string =>
  status === "found" && typeof contents === "string" ? inert(contents) : `(${status})`

export const approvalText = (approval: Approval): string => {
  const { policy, rules, cancellation, offeredFor } = approval
  const tallies = tallyOf(approval)
  const sole = tallies.length === 1 ? tallies[0] : undefined
  const facts = fields({
    Approval: approval.id,
    Status: state(approval),
    Action: `${approval.actionName} ${approval.actionVersion}`,
    Tool: approval.toolName,
    Target: target(approval),
    Risk: approval.risk,
    Organization: approval.organizationId,
    "Requested by": requester(approval),
    "On behalf of": approval.delegators.map(formatPrincipal).join(" > ") || null,
    Delegation: approval.delegationId,
    "Requested at": approval.requestedAt,
    Reason: approval.reasonCode,
    Expires: approval.expiresAt,
    "Held by": heldBy(approval),
    "Could not evaluate": rules?.failed?.join(", ") ?? null,
    Observed: rules?.observed?.map(({ rule, then }) => `${rule} would ${then}`).join(", ") ?? null,
    "Rules version": rules?.version ?? null,
    Policy: isMadeByRules(policy) ? null : `${policy.name} ${policy.version}`,
    ...(sole && {
      Quorum: votesText(sole),
      Approvers: sole.approvers && users(sole.approvers),
      "Approver scope": sole.approverScope,
      Independent: sole.independent ? "yes" : null
    }),
    "Approved only": demandsText(policy),
    "Standing approval":
      approval.standingId ?? (policy.standing ? `may give up to ${reachText(policy.standing)}` : null),
    "Assigned to": approval.assignee && `user:${approval.assignee}`,
    "Decided by": approval.decidedByPrincipalId && `user:${approval.decidedByPrincipalId}`,
    "Decided at": approval.decidedAt,
    "Offered instead": approval.offer?.approvalId ?? null,
    "Offered by": offeredFor && `user:${offeredFor.by}, in place of ${offeredFor.approvalId}`,
    "Cancelled by": cancellation && formatPrincipal(cancellation.by),
    "Cancelled because": cancellation?.comment ?? null,
    "Used at": approval.usedAt,
    Fingerprint: approval.fingerprint
  })
  return (
    facts +
    section("Requirements", sole ? "" : table(requirementTable, tallies)) +
    section("Escalation", escalationText(approval)) +
    section("Votes", table(voteTable, approval.votes))
  )
}

export const contentsText = ({ status, contents }: PayloadContents): string =>
  [...(status === "found" ? [] : [`(${status})`]), ...(contents === undefined ? [] : [inertJson(contents)])].join("\n")
