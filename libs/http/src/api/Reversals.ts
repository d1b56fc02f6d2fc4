import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, input, route } from "./Route.js"
import { ById, maybeText, NullOrText, Text } from "./Shared.js"

const Outcome = Schema.Literal("full", "partial", "failed")

export const Reversal = Schema.Struct({
  id: Text,
  organizationId: Text,
  outcome: Outcome,
  reversedByActionId: Text,
  attestedBy: NullOrText,
  failures: Schema.Int
}).annotations({ identifier: "Reversal" })
export type Reversal = typeof Reversal.Type

export const reversals = HttpApiGroup.make("reversals")
  .add(
    route("record", "POST", "/entries/:id/reversal", {
      access: "reversals.record",
      summary: "Record a reversal that the caller has already run",
      repeats: true
    })
      .setPath(ById)
      .setPayload(input({ outcome: Outcome, comment: maybeText }))
      .addSuccess(Reversal, { status: 201 })
  )
  .add(
    route("get", "GET", "/entries/:id/reversal", {
      access: "reversals.get",
      summary: "See how far an action has been reversed"
    })
      .setPath(ById)
      .addSuccess(Schema.Struct({ reversal: Schema.NullOr(Reversal) }))
  )
  .middleware(Authorization)
