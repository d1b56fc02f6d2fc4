import { Access } from "@countersign/access"
import { Journal } from "@countersign/ledger"
import {
  type AuthorizationDenied,
  authorOf,
  Cursor,
  decoder,
  draft,
  Identifier,
  type InvalidInput,
  maybe,
  NotFound,
  type Page,
  pageFields,
  type RequestContext,
  Summary,
  type Timestamp,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database, keyset, outboxSchema, parameters, toPage } from "@countersign/sql"
import { Context, Effect, Layer, Schema } from "effect"

const JobStatus = Schema.Literal("waiting", "running", "retrying", "failed")

/** A job that has not completed. One that has is gone. */
export interface Job {
  readonly id: string
  readonly task: string
  /** What it is about, such as `approvalId`. */
  readonly ids: Readonly<Record<string, string>>
  /** `failed` means that it has used up its attempts. */
  readonly status: typeof JobStatus.Type
  readonly attempts: number
  readonly lastError: string | null
  readonly createdAt: Timestamp
  readonly runAt: Timestamp
}

const isJobId = (text: string): boolean => /^\d{1,18}$/.test(text)

export const JobQuery = Schema.Struct({
  /** The default is `failed`. `failing` is every job that has had a failure, also while it is being run again. */
  status: maybe(Schema.Literal(...JobStatus.literals, "failing")),
  /** One of its `ids`. */
  about: maybe(Identifier),
  limit: pageFields.limit,
  order: pageFields.order,
  cursor: maybe(Cursor(isJobId))
})
export type JobQuery = typeof JobQuery.Encoded

const RetryInput = Schema.Struct({ jobId: Identifier, comment: maybe(Summary) })
export type RetryInput = typeof RetryInput.Encoded

export interface JobServiceShape {
  /** Jobs of every organization, newest first. */
  readonly list: (query?: JobQuery) => Effect.Effect<Page<Job>, InvalidInput | Unavailable>
  /** Gives a failed or retrying job all of its attempts again, starting now, and records who did so. */
  readonly retry: (
    context: RequestContext,
    input: RetryInput
  ) => Effect.Effect<Job, AuthorizationDenied | InvalidInput | NotFound | Unavailable>
}

const statusOf = `case when j.locked_at is not null then 'running' when j.attempts >= j.max_attempts then 'failed'
  when j.attempts > 0 then 'retrying' else 'waiting' end`

// A job keeps its last error until it succeeds, through a retry too. One whose worker died has only its count.
const hasFailed = `(j.last_error is not null or ${statusOf} in ('failed', 'retrying'))`

const columns = `j.id::text, t.identifier as task, j.payload::jsonb - 'traceparent' as ids, ${statusOf} as status, j.attempts::integer,
  j.last_error as "lastError", countersign.rfc3339(j.created_at) as "createdAt", countersign.rfc3339(j.run_at) as "runAt"`

// The public view leaves out the payload, and reschedule_jobs cannot be told to spare a job that has not failed.
const [jobs, tasks] = [`${outboxSchema}._private_jobs as j`, `${outboxSchema}._private_tasks as t`]

const decodeQuery = decoder(JobQuery, "query")
const decodeRetry = decoder(RetryInput, "input")

const make = Effect.gen(function* () {
  const [database, journal, access] = yield* Effect.all([Database, Journal, Access])

  const list: JobServiceShape["list"] = (input = {}) =>
    Effect.gen(function* () {
      const query = yield* decodeQuery(input)
      const { bind, values } = parameters()
      const { status, about } = query
      const conditions = [
        status === "failing" ? hasFailed : `${statusOf} = ${bind(status ?? "failed")}`,
        ...(about ? [`exists (select from json_each_text(j.payload) where value = ${bind(about)})`] : [])
      ]
      const rows = yield* database.query<Job>(
        `select ${columns} from ${jobs}, ${tasks} where t.id = j.task_id and ${conditions.join(" and ")}
         ${keyset(bind, "j.created_at", "j.id", query)}`,
        values
      )
      return toPage(rows, query, ({ createdAt, id }) => ({ time: createdAt, id }))
    }).pipe(traced("JobService.list"))

  const retry: JobServiceShape["retry"] = (context, input) =>
    access
      .perform("jobs.retry", context, input, (caller) =>
        Effect.gen(function* () {
          const { jobId: id, comment } = yield* decodeRetry(input)
          const [job] = isJobId(id)
            ? yield* database.query<Job>(
                `update ${jobs} set attempts = 0, run_at = now(), updated_at = now(),
               last_error = coalesce(last_error, 'Its worker stopped before it had finished.') from ${tasks}
             where t.id = j.task_id and j.id = $1 and ${statusOf} in ('failed', 'retrying') returning ${columns}`,
                [id]
              )
            : []
          if (job === undefined)
            return yield* new NotFound({ message: `There is no job ${id} that is failed or retrying.` })
          const entry = draft({
            ...authorOf(caller),
            actionName: "countersign.job.retried",
            actionKind: "update",
            targetType: "job",
            targetId: job.id,
            summary: comment ?? null,
            event: { _tag: "Retried", task: job.task }
          })
          yield* Effect.catchTag(journal.commit({ entries: [entry], writes: [] }), "VersionConflict", Effect.die)
          return job
        }).pipe(database.transaction)
      )
      .pipe(traced("JobService.retry"))

  return { list, retry }
})

/** The outbox, for operators. */
export class JobService extends Context.Tag("countersign/JobService")<JobService, JobServiceShape>() {}

export const jobsLayer: Layer.Layer<JobService, never, Database | Journal | Access> = Layer.effect(JobService, make)
