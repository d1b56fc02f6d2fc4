import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, route } from "./Route.js"
import { Text } from "./Shared.js"

export const Status = Schema.Struct({
  workers: Schema.Int.annotations({ description: "How many are running" }),
  warnings: Schema.Array(Schema.Struct({ code: Text, message: Text })).annotations({
    description: "What is wrong with the database, this server's master keys or the signing of the log, and its remedy"
  })
}).annotations({ identifier: "Status" })
export type Status = typeof Status.Type

export const status = HttpApiGroup.make("status")
  .add(
    route("get", "GET", "/status", {
      access: "status.get",
      summary: "See whether the installation needs an operator"
    }).addSuccess(Status)
  )
  .middleware(Authorization)
