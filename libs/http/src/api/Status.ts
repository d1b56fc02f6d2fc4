import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, route } from "./Route.js"

export const Status = Schema.Struct({
  workers: Schema.Int.annotations({ description: "How many are running" })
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
