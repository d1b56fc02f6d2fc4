import type { ComponentChildren, VNode } from "preact"
import { call, RequestFailed } from "../api/Client.js"
import { pace, usePages } from "../api/Queries.js"
import type { Row } from "../api/Types.js"
import { useViewer } from "../api/Viewer.js"
import { links } from "../Place.js"
import { Badge } from "../ui/Badges.js"
import { ChangeButton } from "../ui/Changes.js"
import { type Answers, CommentField } from "../ui/Confirm.js"
import { Id } from "../ui/Names.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { counted, inWords } from "../ui/Words.js"
import { useNoWorker } from "./Health.js"
import { Item, Reason, Section } from "./Section.js"

type Job = Row<"jobs.list">

const tasks: ReadonlyMap<string, string> = new Map([
  ["approval_opened", "Following up a new request"],
  ["approval_settled", "Following up a decision"],
  ["approval_reminded", "Following up a reminder"],
  ["expire_approval", "Expiring a request"],
  ["remind_approval", "Escalating a request"],
  ["notify_approval", "Announcing a request"],
  ["notify_settled", "Announcing a decision"],
  ["notify_reminded", "Sending a reminder"],
  ["hydrate_payload", "Fetching an attachment"],
  ["move_payload", "Moving a payload to the bucket"],
  ["purge_payload", "Removing an erased payload from the bucket"]
])

const titleOf = ({ task }: Job): VNode => <Text of={tasks.get(task) ?? inWords(task)} />

const aboutOf = ({ ids: { approvalId, entryId, payloadId } }: Job) => {
  if (approvalId) return { kind: "Request", id: approvalId, href: links.request(approvalId) }
  if (entryId) return { kind: "Entry", id: entryId, href: links.entry(entryId) }
  return payloadId ? { kind: "Payload", id: payloadId, href: undefined } : undefined
}

const mayRetry = ({ status }: Job): boolean => status === "failed" || status === "retrying"

/** False if it no longer waits for that. */
const retry = ({ id }: Job, answers: Answers): Promise<boolean> =>
  call("jobs.retry", { path: { id }, body: { comment: answers("comment") || null } }).then(
    () => true,
    (error: unknown) => {
      if (error instanceof RequestFailed && error.status === 404) return false
      throw error
    }
  )

const Retry = (job: Job): VNode => {
  const about = aboutOf(job)
  return (
    <ChangeButton
      label="Retry now"
      title="Retry this job now?"
      verb="Retry the job"
      subject={{
        [`Job ${job.id}`]: titleOf(job),
        ...(about && { [about.kind]: <Id of={about.id} /> }),
        "Last error": job.lastError && <Reason of={job.lastError} />
      }}
      act={async (answers) => {
        if (!(await retry(job, answers))) throw new Error("This job needs no retry: it is being run, or has succeeded.")
      }}
      receipt={`Job ${job.id} is due now. It stays in the list until it succeeds.`}
      overtaken="This job has been run again since you opened this."
    >
      <p>It gets all of its attempts again.</p>
      <CommentField />
    </ChangeButton>
  )
}

/** A receiver that was down leaves a job for each message. */
const RetryAll = ({ jobs }: { jobs: ReadonlyArray<Job> }): VNode => (
  <div class="buttons">
    <ChangeButton
      label={`Retry these ${jobs.length} now`}
      title={`Retry ${counted(jobs.length, "job")} now?`}
      verb="Retry the jobs"
      subject={{ Jobs: jobs.map(({ id }) => id).join(", ") }}
      act={async (answers) => {
        for (const job of jobs) await retry(job, answers)
      }}
      receipt="The jobs are due now. Each stays in the list until it succeeds."
      overtaken="Some of these have been run again since you opened this. Those that have succeeded are left out."
    >
      <p>Each gets all of its attempts again.</p>
      <CommentField />
    </ChangeButton>
  </div>
)

const stateOf = (job: Job, noWorker: boolean): readonly [badge: VNode, detail: ComponentChildren] => {
  const attempts = counted(job.attempts, "attempt")
  if (job.status === "failed") return [<Badge tone="bad">Given up</Badge>, `After ${attempts}, it waits for you`]
  if (noWorker) return [<Badge tone="waiting">Waiting for a worker</Badge>, "It goes on when a worker is started"]
  if (job.status !== "retrying") return [<Badge tone="waiting">Being retried</Badge>, "A worker is about to try it"]
  return [
    <Badge tone="bad">Failing</Badge>,
    <>
      Next attempt <Time at={job.runAt} />
    </>
  ]
}

/** `linked` is false on the page of what it is about. */
export const JobItem = ({ job, linked = true }: { job: Job; linked?: boolean }): VNode => {
  const [noWorker, me] = [useNoWorker(), useViewer()]
  const { organizationId = me.organizationId } = job.ids
  const isOurs = organizationId === me.organizationId
  const about = linked ? aboutOf(job) : undefined
  const [badge, detail] = stateOf(job, noWorker)
  return (
    <Item
      title={
        <>
          {about?.href && isOurs ? (
            <a data-row href={about.href}>
              {titleOf(job)}
            </a>
          ) : (
            titleOf(job)
          )}
          {badge}
        </>
      }
      detail={
        <>
          {detail} · job {job.id}, added <Time at={job.createdAt} />
          {!isOurs && <Text of={` · in ${organizationId}`} />}
        </>
      }
      id={about && <Id of={about.id} />}
      error={job.lastError}
      errorIsOld={noWorker && job.status !== "failed"}
    >
      {mayRetry(job) && <Retry {...job} />}
    </Item>
  )
}

/** One that is being retried is about to succeed or fail. */
export const jobsPace = (jobs: ReadonlyArray<Job>): number => (jobs.every(mayRetry) ? pace.calm : pace.live)

export const Jobs = ({ title }: { title: string }): VNode => {
  const pages = usePages("jobs.list", { status: "failing" }, { every: jobsPace })
  const waiting = pages.data?.rows.filter(mayRetry) ?? []
  return (
    <Section
      title={title}
      pages={pages}
      empty="No job is failing."
      tools={waiting.length > 1 && <RetryAll jobs={waiting} />}
    >
      {(job) => <JobItem key={job.id} job={job} />}
    </Section>
  )
}
