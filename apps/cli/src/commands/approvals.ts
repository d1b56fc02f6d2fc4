import { type Approval, ApprovalQuery, ApprovalService } from "@countersign/approvals"
import { inert, type InvalidInput, type Json, type NotFound, Summary, type Unavailable } from "@countersign/model"
import { Effect, Either, Struct } from "effect"
import { argument, type Group, type Leaf, ledgerCommand } from "../Commands.js"
import { filterFlags, flag, pageFlags } from "../Flags.js"
import { exactJson, fields, paged } from "../Layout.js"
import { confirm, operatorContext, yesFlag } from "../Operator.js"

const approvalId = argument("ID", "The id of the request.")
const comment = flag("comment", "TEXT", "A reason. It is kept in the ledger for good.", Summary)

const requester = (approval: Approval): string =>
  `${approval.requestedByPrincipalType}:${approval.requestedByPrincipalId}`
const target = (approval: Approval): string => `${approval.targetType}:${approval.targetId}`
const state = ({ status, usedAt, reopened }: Approval): string =>
  usedAt !== null ? `${status}, used` : reopened ? `${status}, reopened` : status

interface Request {
  readonly approval: Approval
  /** A request whose command is lost can still be shown and denied. */
  readonly input: Either.Either<Json, NotFound>
}

const load = (
  id: string,
  organizationId: string | undefined
): Effect.Effect<Request, NotFound | InvalidInput | Unavailable, ApprovalService> =>
  Effect.gen(function* () {
    const service = yield* ApprovalService
    const approval = yield* service.get(id, { organizationId })
    const input = yield* service.commandInput(id, { organizationId }).pipe(
      Effect.map(Either.right),
      Effect.catchTag("NotFound", (error) => Effect.succeed(Either.left(error)))
    )
    return { approval, input }
  })

const display = ({ approval, input }: Request): string => {
  const facts = fields({
    Approval: approval.id,
    Status: state(approval),
    Action: `${approval.actionName} ${approval.actionVersion}`,
    Tool: approval.toolName,
    Target: target(approval),
    Risk: approval.risk,
    Organization: approval.organizationId,
    "Requested by": requester(approval),
    "Requested at": approval.requestedAt,
    Reason: approval.reasonCode,
    Expires: approval.expiresAt,
    Policy: `${approval.policy.name} ${approval.policy.version}`,
    "Assigned to": approval.assignee && `user:${approval.assignee}`,
    "Decided by": approval.decidedByPrincipalId && `user:${approval.decidedByPrincipalId}`,
    "Decided at": approval.decidedAt,
    Comment: approval.comment,
    "Used at": approval.usedAt,
    Fingerprint: approval.fingerprint
  })
  return `${facts}\n\nCommand:\n${Either.match(input, { onLeft: ({ message }) => inert(message), onRight: exactJson })}`
}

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
      paged<Approval>("approvals", {
        ID: ({ id }) => id,
        STATUS: state,
        ACTION: ({ actionName }) => actionName,
        TARGET: target,
        RISK: ({ risk }) => risk,
        "REQUESTED BY": requester,
        EXPIRES: ({ expiresAt }) => expiresAt
      })
    )
})

const show = ledgerCommand({
  name: "show",
  summary: "Show a request, and the exact command that it is for.",
  parameters: { approvalId },
  run: ({ approvalId }, { organizationId }) =>
    Effect.map(load(approvalId, organizationId), (request) => ({
      json: { ...request.approval, commandInput: Either.getOrUndefined(request.input) },
      text: display(request)
    }))
})

const decision = (name: "approve" | "deny" | "reopen", done: string, summary: string): Leaf =>
  ledgerCommand({
    name,
    summary,
    parameters: { approvalId, comment, yes: yesFlag },
    run: ({ approvalId, comment, yes }, common) =>
      Effect.gen(function* () {
        const context = yield* operatorContext(common)
        const request = yield* load(approvalId, common.organizationId)
        if (name === "approve") yield* request.input
        if (!yes) yield* confirm(display(request), `Do you ${name} this request?`)
        const approval = yield* (yield* ApprovalService)[name](context, { approvalId, comment, confirmed: true })
        return { json: approval, text: `${done} ${approval.id}.` }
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

export const approvals: Group = {
  name: "approvals",
  summary: "See and decide the requests that wait for a person.",
  commands: [
    list,
    show,
    decision("approve", "Approved", "Let the exact command run once."),
    decision("deny", "Denied", "Refuse the command. It cannot be requested again until this request expires."),
    decision("reopen", "Reopened", "Let a denied command be requested again."),
    cancel
  ]
}
