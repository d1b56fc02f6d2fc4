import { scopes as ours } from "@countersign/access"
import { type Approval, ApprovalQuery, ApprovalService, type Review } from "@countersign/approvals"
import type { Refusal, RequestContext } from "@countersign/model"
import { type DecisionName, decisionNames, decisions } from "@countersign/model/shapes"
import { Effect, Struct } from "effect"
import { type Group, type Leaf, ledgerCommand } from "../Commands.js"
import { commentFlag as comment, durationFlag, filterFlags, pageFlags, scopesFlag } from "../Flags.js"
import { count, paged, section } from "../Layout.js"
import { confirm, operatorContext, yesFlag } from "../Operator.js"
import { argument } from "../Parameters.js"
import { approvalTable, approvalText, contentsText, inFavour } from "../Views.js"

const approvalId = argument("ID", "The id of the request.")

/** Whoever has the database's credentials may read any payload, on the record. */
const load = (approvalId: string, context: RequestContext): Effect.Effect<Review, Refusal, ApprovalService> =>
  Effect.flatMap(ApprovalService, (service) =>
    service.review({ ...context, scopes: [...(context.scopes ?? []), ours.payloads] }, { approvalId })
  )

const display = ({ approval, command, targetState }: Review): string =>
  approvalText(approval) +
  section("State of the target", targetState ? contentsText(targetState) : "") +
  section("Command", contentsText(command))

const votesNeeded = (approval: Approval): string =>
  `It needs ${count(approval.policy.quorum - inFavour(approval), "more vote")}.`

const list = ledgerCommand({
  name: "list",
  summary: "List requests, newest first.",
  parameters: {
    ...pageFlags,
    ...filterFlags(Struct.omit(ApprovalQuery.fields, "organizationId", "limit", "cursor", "order"))
  },
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(ApprovalService, (service) => service.list({ ...query, organizationId })),
      paged("approvals", approvalTable)
    )
})

const show = ledgerCommand({
  name: "show",
  summary: "Show a request, its votes, and the exact command that it is for.",
  parameters: { approvalId },
  run: ({ approvalId }, common) =>
    Effect.map(
      Effect.flatMap(operatorContext(common), (context) => load(approvalId, context)),
      (request) => ({
        json: {
          ...request.approval,
          commandInput: request.command.contents,
          targetStateValue: request.targetState?.contents
        },
        text: display(request)
      })
    )
})

const decision = (name: DecisionName): Leaf =>
  ledgerCommand({
    name,
    summary: `${decisions[name].summary}.`,
    parameters: {
      approvalId,
      comment,
      scopes: scopesFlag("The scopes that you hold, for a policy that asks for one."),
      yes: yesFlag
    },
    run: ({ approvalId, comment, scopes, yes }, common) =>
      Effect.gen(function* () {
        const context = { ...(yield* operatorContext(common)), scopes }
        if (!yes) yield* confirm(display(yield* load(approvalId, context)), `Do you ${name} this request?`)
        const approval = yield* (yield* ApprovalService)[name](context, { approvalId, comment, confirmed: true })
        const text =
          approval.status === "pending"
            ? `Your vote for ${approval.id} is recorded. ${votesNeeded(approval)}`
            : `${decisions[name].done} ${approval.id}.`
        return { json: approval, text }
      })
  })

const cancel = ledgerCommand({
  name: "cancel",
  summary: "Withdraw a request that is pending, or approved and not yet used.",
  parameters: { approvalId, comment, yes: yesFlag },
  details: "Cancelling never asks for confirmation, since the command can be requested again.",
  run: ({ approvalId, comment }, common) =>
    Effect.gen(function* () {
      const approval = yield* (yield* ApprovalService).cancel(yield* operatorContext(common), { approvalId, comment })
      return { json: approval, text: `Cancelled ${approval.id}.` }
    })
})

const wait = ledgerCommand({
  name: "wait",
  summary: "Wait until a request is no longer pending.",
  parameters: { approvalId, timeout: durationFlag("timeout", "Such as 30s or 2h: 5m by default, 7d at most.") },
  details: "The exit status is 0 only if the request is approved.",
  run: ({ approvalId, timeout = "5 minutes" as const }, { organizationId }) =>
    Effect.gen(function* () {
      const approval = yield* (yield* ApprovalService).wait(approvalId, { timeout, organizationId })
      const { id, status } = approval
      const text = status === "pending" ? `${id} is still pending. ${votesNeeded(approval)}` : `${id} is ${status}.`
      return { json: approval, text, failed: status !== "approved" }
    })
})

export const approvals: Group = {
  name: "approvals",
  summary: "See and decide the requests that wait for a person.",
  commands: [list, show, wait, ...decisionNames.map(decision), cancel]
}
