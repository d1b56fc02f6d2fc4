import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { route } from "./Route.js"

const Healthy = Schema.Struct({ status: Schema.Literal("ok") })
const access = "anonymous"

export const health = HttpApiGroup.make("health")
  .add(route("live", "GET", "/health/live", { access, summary: "The process is up" }).addSuccess(Healthy))
  .add(
    route("ready", "GET", "/health/ready", {
      access,
      summary: "It reaches its database, and is not stopping"
    }).addSuccess(Healthy)
  )
