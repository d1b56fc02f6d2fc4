import { Requirement } from "@countersign/model/shapes"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, input, route } from "./Route.js"
import { Approval, ById, Page, pageParams, Text } from "./Shared.js"

export const InboxItem = Schema.Struct({
  approval: Approval,
  ineligible: Schema.NullOr(Schema.Struct({ reason: Text, detail: Text })).annotations({
    description: "Why the caller may not decide it, whatever its status"
  }),
  requirements: Schema.Array(
    Schema.Struct({ ...Requirement.fields, approvedBy: Schema.Array(Text), callerCounts: Schema.Boolean })
  ).annotations({
    description: "All that its policy asks for, whose votes count for each, and whether the caller's does"
  })
}).annotations({ identifier: "InboxItem" })
export type InboxItem = typeof InboxItem.Type

export const inbox = HttpApiGroup.make("inbox")
  .add(
    route("list", "GET", "/inbox", {
      access: "approvals.list",
      summary: "List pending requests, and whether the caller may decide each"
    })
      .setUrlParams(input(pageParams))
      .addSuccess(Page(InboxItem))
  )
  .add(
    route("get", "GET", "/inbox/:id", {
      access: "approvals.list",
      summary: "Get any request, and whether the caller may decide it"
    })
      .setPath(ById)
      .addSuccess(InboxItem)
  )
  .middleware(Authorization)
