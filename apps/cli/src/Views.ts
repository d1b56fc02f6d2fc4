// How the ledger's records look in a terminal, wherever they are shown.
import type { Delegation } from "@countersign/access"
import type { Approval } from "@countersign/approvals"
import { type Entry, formatPrincipal, principalOf } from "@countersign/model"
import type { PayloadContents } from "@countersign/payloads"
import { exactJson, fields, section, type Table, table } from "./Layout.js"

const target = ({ targetType, targetId }: Approval | Entry): string => `${targetType}:${targetId}`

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

const voteTable: Table<Approval["votes"][number]> = {
  TIME: ({ at }) => at,
  VOTE: ({ vote }) => vote,
  BY: ({ by }) => `user:${by}`,
  COMMENT: ({ comment }) => comment ?? ""
}

export const inFavour = ({ votes }: Approval): number => votes.filter(({ vote }) => vote === "approve").length

export const approvalText = (approval: Approval): string => {
  const { policy } = approval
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
    Policy: `${policy.name} ${policy.version}`,
    Quorum: `${inFavour(approval)} of ${policy.quorum}`,
    Approvers: policy.approvers?.map((id) => `user:${id}`).join(", ") ?? null,
    "Approver scope": policy.approverScope,
    Independent: policy.independent ? "yes" : null,
    "Assigned to": approval.assignee && `user:${approval.assignee}`,
    "Decided by": approval.decidedByPrincipalId && `user:${approval.decidedByPrincipalId}`,
    "Decided at": approval.decidedAt,
    "Used at": approval.usedAt,
    Fingerprint: approval.fingerprint
  })
  return facts + section("Votes", table(voteTable, approval.votes))
}

export const contentsText = ({ status, contents }: PayloadContents): string =>
  [...(status === "found" ? [] : [`(${status})`]), ...(contents === undefined ? [] : [exactJson(contents)])].join("\n")
