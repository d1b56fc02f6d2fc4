import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, input, needs, route } from "./Route.js"
import {
  ById,
  filter,
  longestPollSeconds,
  maybe,
  maybeText,
  NullOrText,
  Page,
  pageParams,
  PayloadContents,
  PayloadReference,
  Policy,
  Principal,
  PrincipalType,
  Risk,
  Text,
  Time,
  wholeText
} from "./Shared.js"

export const ApprovalStatus = Schema.Literal("pending", "approved", "denied", "expired", "cancelled", "superseded")

export const Approval = Schema.Struct({
  id: Text,
  status: ApprovalStatus,
  organizationId: Text,
  requestedByPrincipalType: PrincipalType,
  requestedByPrincipalId: Text,
  delegationId: NullOrText,
  delegators: Schema.Array(Principal),
  deployment: Text,
  actionName: Text,
  actionVersion: Text,
  capabilityId: Text,
  capabilityVersion: Text,
  toolName: Text,
  targetType: Text,
  targetId: Text,
  fingerprint: Text,
  risk: Risk,
  policy: Policy,
  commandKey: Text,
  requestedActionId: Text,
  assignee: NullOrText,
  reasonCode: NullOrText,
  command: PayloadReference,
  targetState: Schema.NullOr(PayloadReference),
  requestedAt: Time,
  expiresAt: Time,
  generation: Schema.Int,
  votes: Schema.Array(
    Schema.Struct({ at: Time, by: Text, comment: NullOrText, vote: Schema.Literal("approve", "deny") })
  ),
  decidedByPrincipalId: NullOrText,
  decidedAt: Schema.NullOr(Time),
  comment: NullOrText,
  reopened: Schema.Boolean,
  usedAt: Schema.NullOr(Time),
  usedByActionId: NullOrText
}).annotations({ identifier: "Approval" })
export type Approval = typeof Approval.Type

const read = needs("action-ledger:read")
const approve = needs("action-ledger:approve")

const decision = <const Name extends string>(name: Name, summary: string) =>
  route(name, "POST", `/approvals/:id/${name}`, { access: approve, summary })
    .setPath(ById)
    .setPayload(input({ confirmed: maybe(Schema.Boolean), comment: maybeText }))
    .addSuccess(Approval)

export const approvals = HttpApiGroup.make("approvals")
  .add(
    route("request", "POST", "/approvals", { access: approve, summary: "Open a request, or find the one that is open" })
      .setPayload(input({ tool: Text, input: Schema.Unknown, assignee: maybeText, reasonCode: maybeText }))
      .addSuccess(Approval)
  )
  .add(
    route("list", "GET", "/approvals", { access: read, summary: "List requests" })
      .setUrlParams(
        input({
          status: Schema.optional(ApprovalStatus),
          actionName: filter,
          targetType: filter,
          targetId: filter,
          requestedByPrincipalType: Schema.optional(PrincipalType),
          requestedByPrincipalId: filter,
          assignee: filter,
          ...pageParams
        })
      )
      .addSuccess(Page(Approval))
  )
  .add(
    route("get", "GET", "/approvals/:id", { access: { ...read, orRequester: true }, summary: "Get a request" })
      .setPath(ById)
      .addSuccess(Approval)
  )
  .add(
    route("wait", "GET", "/approvals/:id/wait", {
      access: { ...read, orRequester: true },
      summary: "Get a request once it is decided, or as it stands after waitSeconds"
    })
      .setPath(ById)
      .setUrlParams(input({ waitSeconds: Schema.optional(wholeText(1, longestPollSeconds)) }))
      .addSuccess(Approval)
  )
  .add(
    route("review", "POST", "/approvals/:id/review", {
      access: needs("action-ledger:approve", "action-ledger:payloads"),
      summary: "Read the command that a request is for, on the record",
      repeats: true
    })
      .setPath(ById)
      .setPayload(input({ reasonCode: maybeText }))
      .addSuccess(
        Schema.Struct({ approval: Approval, command: PayloadContents, targetState: Schema.NullOr(PayloadContents) })
      )
  )
  .add(decision("approve", "Vote for a request"))
  .add(decision("deny", "Deny a request"))
  .add(decision("reopen", "Let a denied command be requested again"))
  .add(
    route("cancel", "POST", "/approvals/:id/cancel", {
      access: { ...approve, orRequester: true },
      summary: "Withdraw a request"
    })
      .setPath(ById)
      .setPayload(input({ comment: maybeText }))
      .addSuccess(Approval)
  )
  .middleware(Authorization)
