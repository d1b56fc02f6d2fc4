import { type Job, JobQuery, JobService } from "@countersign/jobs"
import { Effect } from "effect"
import { type Group, ledgerCommand } from "../Commands.js"
import { commentFlag, flag, pageFlags } from "../Flags.js"
import { paged, type Table } from "../Layout.js"
import { operatorContext } from "../Operator.js"
import { argument } from "../Parameters.js"

const jobTable: Table<Job> = {
  ID: ({ id }) => id,
  TASK: ({ task }) => task,
  ABOUT: ({ ids }) => ids.approvalId ?? ids.entryId ?? ids.payloadId ?? "",
  ATTEMPTS: ({ attempts }) => String(attempts),
  CREATED: ({ createdAt }) => createdAt,
  "LAST ERROR": ({ lastError }) => lastError ?? ""
}

const list = ledgerCommand({
  name: "list",
  summary: "List the jobs that ran out of attempts, or those with another status.",
  parameters: {
    status: flag(
      "status",
      "NAME",
      "failed (the default), retrying, running, waiting, or failing for all that have had a failure.",
      JobQuery.fields.status.from
    ),
    about: flag("about", "ID", "The request, entry or payload that it is about.", JobQuery.fields.about.from),
    ...pageFlags
  },
  run: (query) =>
    Effect.map(
      Effect.flatMap(JobService, (service) => service.list(query)),
      paged(`${query.status ?? "failed"} jobs`, jobTable)
    )
})

const retry = ledgerCommand({
  name: "retry",
  summary: "Give a failed or retrying job all of its attempts again, starting now.",
  parameters: { jobId: argument("ID", "The id of the job."), comment: commentFlag },
  run: (input, common) =>
    Effect.gen(function* () {
      const job = yield* (yield* JobService).retry(yield* operatorContext(common), input)
      return { json: job, text: `Job ${job.id} will run again.` }
    })
})

export const jobs: Group = {
  name: "jobs",
  summary: "Look at the worker's jobs, and revive them.",
  commands: [list, retry]
}
