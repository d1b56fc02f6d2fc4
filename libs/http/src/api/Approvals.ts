import { ApprovalStatus, type DecisionName, decisionNames, decisions } from "@countersign/model/shapes"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, input, route } from "./Route.js"
import {
  Approval,
  ById,
  filter,
  longestPollSeconds,
  maybe,
  maybeText,
  Page,
  pageParams,
  PayloadContents,
  PrincipalType,
  Text,
  wholeText
} from "./Shared.js"

const decision = <const Name extends DecisionName>(name: Name) =>
  route(name, "POST", `/approvals/:id/${name}`, { access: `approvals.${name}`, summary: decisions[name].summary })
    .setPath(ById)
    .setPayload(input({ confirmed: maybe(Schema.Boolean), comment: maybeText }))
    .addSuccess(Approval)

/** A union of one endpoint for each name, which a typed client can tell apart. */
type Decision = { [Name in DecisionName]: ReturnType<typeof decision<Name>> }[DecisionName]

const withDecisions = decisionNames.reduce(
  (group, name) => group.add(decision(name) as Decision),
  HttpApiGroup.make("approvals") as unknown as HttpApiGroup.HttpApiGroup<"approvals", Decision>
)

export const approvals = withDecisions
  .add(
    route("request", "POST", "/approvals", {
      access: "approvals.request",
      summary: "Open a request, or find the one that is open"
    })
      .setPayload(input({ tool: Text, input: Schema.Unknown, assignee: maybeText, reasonCode: maybeText }))
      .addSuccess(Approval)
  )
  .add(
    route("list", "GET", "/approvals", { access: "approvals.list", summary: "List requests" })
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
    route("get", "GET", "/approvals/:id", { access: "approvals.get", summary: "Get a request" })
      .setPath(ById)
      .addSuccess(Approval)
  )
  .add(
    route("wait", "GET", "/approvals/:id/wait", {
      access: "approvals.get",
      summary: "Get a request once it is decided, or as it stands after waitSeconds"
    })
      .setPath(ById)
      .setUrlParams(input({ waitSeconds: Schema.optional(wholeText(1, longestPollSeconds)) }))
      .addSuccess(Approval)
  )
  .add(
    route("review", "POST", "/approvals/:id/review", {
      access: "approvals.review",
      summary: "Read the command that a request is for, on the record",
      repeats: true
    })
      .setPath(ById)
      .setPayload(input({ reasonCode: maybeText }))
      .addSuccess(
        Schema.Struct({ approval: Approval, command: PayloadContents, targetState: Schema.NullOr(PayloadContents) })
      )
  )
  .add(
    route("cancel", "POST", "/approvals/:id/cancel", {
      access: "approvals.cancel",
      summary: "Withdraw a request"
    })
      .setPath(ById)
      .setPayload(input({ comment: maybeText }))
      .addSuccess(Approval)
  )
  .middleware(Authorization)
