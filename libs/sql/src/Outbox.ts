import type { Timestamp } from "@countersign/model"
import type { OwnWrite } from "./Fragments.js"

export const outboxSchema = "countersign_jobs"

/** A job carries ids, never contents, and may run twice or out of order. */
export interface Job {
  readonly task: string
  readonly ids: Readonly<Record<string, string>>
  readonly runAt?: Timestamp
}

/** Adds a job in the statement that appends its entry. The job continues that statement's trace. */
export const enqueue =
  (job: Job): OwnWrite =>
  (bind, when, traceparent) =>
    `select countersign.enqueue(${bind(job.task)}, ${bind(JSON.stringify({ ...job.ids, traceparent }))}, ${bind(job.runAt ?? null)})
     where ${when}`
