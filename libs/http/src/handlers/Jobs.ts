import { JobService } from "@countersign/jobs"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers } from "./Handler.js"

export const jobs: Handlers<"jobs", JobService> = HttpApiBuilder.group(api, "jobs", (handlers) =>
  Effect.map(JobService, (service) =>
    handlers
      .handle("list", ({ urlParams }) => asCaller(() => service.list(urlParams)))
      .handle("retry", ({ path, payload }) =>
        asCaller(({ context }) => service.retry(context, { ...payload, jobId: path.id }))
      )
  )
)
