import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Entry } from "./Entry.js"
import { Authorization, input, route } from "./Route.js"
import { ById, maybe, Page, pageParams, Text, Time } from "./Shared.js"

export const UnresolvedAction = Schema.Struct({ ...Entry.fields, deadline: Time }).annotations({
  identifier: "UnresolvedAction"
})
export type UnresolvedAction = typeof UnresolvedAction.Type

export const outcomes = HttpApiGroup.make("outcomes")
  .add(
    route("unresolved", "GET", "/unresolved-actions", {
      access: "outcomes.list",
      summary: "List actions whose outcome is unknown"
    })
      .setUrlParams(input(pageParams))
      .addSuccess(Page(UnresolvedAction))
  )
  .add(
    route("resolve", "POST", "/unresolved-actions/:id/resolve", {
      access: "outcomes.resolve",
      summary: "Record what a person found to have happened to an unknown or failed action"
    })
      .setPath(ById)
      .setPayload(
        input({ outcome: Schema.Literal("happened", "did_not_happen"), reason: Text, confirmed: maybe(Schema.Boolean) })
      )
      .addSuccess(Entry)
  )
  .middleware(Authorization)
