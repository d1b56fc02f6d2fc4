import type { Timestamp } from "@countersign/model"
import type { Query, RowsQuery, RowWrite, Write } from "./Fragments.js"
import type * as Graphile from "./Graphile.js"

export const outboxSchema = "countersign_jobs"

/** On demand: it is slow to import, and most processes only enqueue. */
export const loadGraphile = (): Promise<typeof Graphile> => import("./Graphile.js")

/** A job carries ids, never contents, and may run twice or out of order. */
export interface Job {
  readonly task: string
  readonly ids: Readonly<Record<string, string>>
  readonly runAt?: Timestamp
}

const addJobs: RowsQuery = {
  name: "jobs",
  text: (rows, when) => `select countersign.enqueue(task, ids, "runAt")
    from json_to_recordset(${rows}) as job (task text, ids json, "runAt" timestamptz) where ${when}`
}

/** Adds a job in the statement that appends its entry. */
export const enqueue = (job: Job): RowWrite => ({ query: addJobs, row: job })

const continuing = (job: Job, traceparent: string): Job => ({ ...job, ids: { ...job.ids, traceparent } })

/** Has a job continue a trace. Any other write stays as it is. */
export const withTraceparent = (write: Write, traceparent: string): Write =>
  typeof write !== "function" && write.query === addJobs ? enqueue(continuing(write.row as Job, traceparent)) : write

/** The statement for jobs that go with no entry. */
export const enqueueAlone = (jobs: ReadonlyArray<Job>, traceparent: string | undefined): Query => ({
  text: addJobs.text("$1", "true"),
  values: [JSON.stringify(traceparent ? jobs.map((job) => continuing(job, traceparent)) : jobs)]
})
