import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, input, route } from "./Route.js"
import { ById, filter, maybeText, NullOrText, Page, pageParams, Text, Time } from "./Shared.js"

const JobStatus = Schema.Literal("waiting", "running", "retrying", "failed")

export const Job = Schema.Struct({
  id: Text,
  task: Text,
  ids: Schema.Record({ key: Text, value: Text }),
  status: JobStatus,
  attempts: Schema.Int,
  lastError: NullOrText,
  createdAt: Time,
  runAt: Time
}).annotations({ identifier: "Job" })
export type Job = typeof Job.Type

export const jobs = HttpApiGroup.make("jobs")
  .add(
    route("list", "GET", "/jobs", {
      access: "jobs.list",
      summary: "List jobs, by default those that ran out of attempts"
    })
      .setUrlParams(
        input({
          status: Schema.optional(Schema.Literal(...JobStatus.literals, "failing")),
          about: filter,
          ...pageParams
        })
      )
      .addSuccess(Page(Job))
  )
  .add(
    route("retry", "POST", "/jobs/:id/retry", { access: "jobs.retry", summary: "Run a failed job again" })
      .setPath(ById)
      .setPayload(input({ comment: maybeText }))
      .addSuccess(Job)
  )
  .middleware(Authorization)
