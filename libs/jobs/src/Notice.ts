import { type Approval, votesNeeded } from "@countersign/approvals"
import { inert } from "@countersign/model"

// What a receiver is told of a request. Both forms name their fields, so that nothing of the command can slip in.

export const linkTo = (publicUrl: string, approvalId: string): string =>
  `${new URL(publicUrl).href.replace(/\/+$/, "")}/#/approvals/${encodeURIComponent(approvalId)}`

const heldBy = ({ rules }: Approval): ReadonlyArray<string> => rules?.decidedBy ?? []

export const ourNotice = (approval: Approval, url: string): object => ({
  type: "approval.requested",
  timestamp: approval.requestedAt,
  data: {
    approvalId: approval.id,
    organizationId: approval.organizationId,
    actionName: approval.actionName,
    actionVersion: approval.actionVersion,
    targetType: approval.targetType,
    targetId: approval.targetId,
    risk: approval.risk,
    requestedBy: { type: approval.requestedByPrincipalType, id: approval.requestedByPrincipalId },
    assignee: approval.assignee,
    reasonCode: approval.reasonCode,
    quorum: votesNeeded({ policy: approval.policy, votes: [] }),
    rules: heldBy(approval),
    expiresAt: approval.expiresAt,
    url
  }
})

/** Slack reads mentions and links between angle brackets. */
const escaped = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

/** Slack refuses a field of more than 2,000 characters, and escaping makes one character as many as nine. */
const shortened = (text: string): string => {
  const characters = [...text]
  return characters.length > 200 ? `${characters.slice(0, 200).join("")}…` : text
}

const field = (label: string, text: string): object => ({
  type: "plain_text",
  text: `${label}: ${escaped(inert(shortened(text)))}`,
  emoji: false
})

/** Callers' text goes only into plain text, where Slack makes no link, mention or emphasis of it. */
export const slackNotice = (approval: Approval, url: string): object => ({
  text: `A ${approval.risk}-risk action waits for approval.`,
  unfurl_links: false,
  blocks: [
    {
      type: "section",
      text: { type: "mrkdwn", text: `*Approval needed.* <${escaped(url).replaceAll("|", "%7C")}|Review the request>` },
      fields: [
        field("Action", approval.actionName),
        field("Target", `${approval.targetType} ${approval.targetId}`),
        field("Requested by", `${approval.requestedByPrincipalType}:${approval.requestedByPrincipalId}`),
        field("Risk", approval.risk),
        ...(heldBy(approval).length === 0 ? [] : [field("Held by", heldBy(approval).join(", "))]),
        field("Organization", approval.organizationId),
        field("Expires", `${approval.expiresAt.slice(0, 16).replace("T", " ")} UTC`),
        ...(approval.assignee === null ? [] : [field("Assigned to", `user:${approval.assignee}`)])
      ]
    }
  ]
})
