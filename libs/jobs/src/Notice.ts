import { type Approval, type Settlement, votesNeeded } from "@countersign/approvals"
import { inert } from "@countersign/model"

// What a receiver is told of a request. Both forms name their fields, so that nothing of the command can slip in.

export const eventTypes = [
  "approval.requested",
  "approval.approved",
  "approval.denied",
  "approval.cancelled",
  "approval.superseded",
  "approval.expired"
] as const
export type EventType = (typeof eventTypes)[number]

/** A new request, or one that has been settled. */
export type Notice = Settlement | { readonly approval: Approval }

const verbOf = ({ approval: { status } }: Notice) => (status === "pending" ? "requested" : status)

export const typeOf = (notice: Notice): EventType => `approval.${verbOf(notice)}`

/** A request never returns to a status that it has left, so this names one event. */
export const messageIdOf = (notice: Notice): string => `${notice.approval.id}_${verbOf(notice)}`

export const linkTo = (publicUrl: string, approvalId: string): string =>
  `${new URL(publicUrl).href.replace(/\/+$/, "")}/#/approvals/${encodeURIComponent(approvalId)}`

const heldBy = ({ rules }: Approval): ReadonlyArray<string> => rules?.decidedBy ?? []

const requestFields = (approval: Approval, url: string): object => ({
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
})

/** The comment is left out, since a person may quote the command in it. */
const settlementFields = ({ approval, previousStatus, entry, request }: Settlement): object => ({
  status: approval.status,
  previousStatus,
  by: { type: entry.principalType, id: entry.principalId },
  entryId: entry.id,
  correlationId: request.correlationId,
  workflowRunId: request.workflowRunId,
  workflowStepId: request.workflowStepId
})

export const ourNotice = (notice: Notice, url: string): object => {
  const [type, data] = [typeOf(notice), requestFields(notice.approval, url)]
  return "entry" in notice
    ? { type, timestamp: notice.entry.occurredAt, data: { ...data, ...settlementFields(notice) } }
    : { type, timestamp: notice.approval.requestedAt, data }
}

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

const slackMessage = (text: string, headline: string, fields: ReadonlyArray<object>): object => ({
  text,
  unfurl_links: false,
  blocks: [{ type: "section", text: { type: "mrkdwn", text: headline }, fields }]
})

/** Callers' text goes only into plain text, where Slack makes no link, mention or emphasis of it. */
export const slackNotice = (notice: Notice, url: string): object => {
  const { approval } = notice
  const link = escaped(url).replaceAll("|", "%7C")
  const subject = [
    field("Action", approval.actionName),
    field("Target", `${approval.targetType} ${approval.targetId}`),
    field("Requested by", `${approval.requestedByPrincipalType}:${approval.requestedByPrincipalId}`),
    field("Risk", approval.risk),
    ...(heldBy(approval).length === 0 ? [] : [field("Held by", heldBy(approval).join(", "))]),
    field("Organization", approval.organizationId)
  ]
  return "entry" in notice
    ? slackMessage(`Request ${approval.status}.`, `*Request ${approval.status}.* <${link}|See the request>`, [
        ...subject,
        field("By", `${notice.entry.principalType}:${notice.entry.principalId}`)
      ])
    : slackMessage(
        `A ${approval.risk}-risk action waits for approval.`,
        `*Approval needed.* <${link}|Review the request>`,
        [
          ...subject,
          field("Expires", `${approval.expiresAt.slice(0, 16).replace("T", " ")} UTC`),
          ...(approval.assignee === null ? [] : [field("Assigned to", `user:${approval.assignee}`)])
        ]
      )
}
