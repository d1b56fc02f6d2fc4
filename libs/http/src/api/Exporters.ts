import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, input, route } from "./Route.js"
import { maybe, NullOrText, Text, Time } from "./Shared.js"

export const ExporterStatus = Schema.Struct({
  name: Text,
  state: Schema.Literal("running", "stopped", "failing", "paused"),
  waitsForWorker: Schema.Boolean.annotations({ description: "It is due, and no worker has taken it up" }),
  occurredAt: Schema.NullOr(Time),
  behind: Schema.Int,
  exact: Schema.Boolean,
  lagSeconds: Schema.Number,
  failures: Schema.Int,
  lastError: NullOrText,
  failedAt: Schema.NullOr(Time),
  nextAttemptAt: Schema.NullOr(Time)
}).annotations({ identifier: "ExporterStatus" })
export type ExporterStatus = typeof ExporterStatus.Type

const ByName = Schema.Struct({ name: Text })
const Comment = input({ comment: maybe(Text) })

export const exporters = HttpApiGroup.make("exporters")
  .add(
    route("list", "GET", "/exporters", {
      access: "exporters.list",
      summary: "List exporters with their lag and last error"
    }).addSuccess(Schema.Struct({ data: Schema.Array(ExporterStatus) }))
  )
  .add(
    route("pause", "POST", "/exporters/:name/pause", {
      access: "exporters.pause",
      summary: "Pause an exporter"
    })
      .setPath(ByName)
      .setPayload(Comment)
      .addSuccess(ExporterStatus)
  )
  .add(
    route("resume", "POST", "/exporters/:name/resume", {
      access: "exporters.resume",
      summary: "Resume an exporter"
    })
      .setPath(ByName)
      .setPayload(Comment)
      .addSuccess(ExporterStatus)
  )
  .add(
    route("retry", "POST", "/exporters/:name/retry", {
      access: "exporters.retry",
      summary: "End a failing exporter's wait for its next attempt"
    })
      .setPath(ByName)
      .setPayload(Comment)
      .addSuccess(ExporterStatus)
  )
  .middleware(Authorization)
