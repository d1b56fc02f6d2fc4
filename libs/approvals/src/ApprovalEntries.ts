import { advance, type Advanced, type Loaded, type Projection } from "@countersign/ledger"
import { type ActionKind, addDuration, type Author, type EntryStatus } from "@countersign/model"
import { enqueue, type Job } from "@countersign/sql"
import { Schema } from "effect"
import { type Approval, Event, evolve, opened } from "./Approval.js"

export const approvals: Projection<Approval, Event> = {
  kind: "approval",
  table: "approvals",
  decode: Schema.decodeUnknownSync(Event),
  evolve,
  toRow: (approval) => approval
}

const shapes: Readonly<Record<Event["_tag"], readonly [ActionKind, EntryStatus]>> = {
  Requested: ["create", "awaiting_approval"],
  Voted: ["approve", "awaiting_approval"],
  Approved: ["approve", "approved"],
  Denied: ["reject", "denied"],
  Reopened: ["update", "succeeded"],
  Cancelled: ["update", "cancelled"],
  Reminded: ["update", "awaiting_approval"],
  Expired: ["update", "expired"],
  Superseded: ["update", "superseded"],
  Used: ["update", "succeeded"],
  Returned: ["update", "approved"]
}

/**
 * Each event is an entry on the command's own target, and under the request's correlation id unless its author has one.
 * So the timeline of either tells the whole story.
 */
const entriesFor = (loaded: Loaded<Approval>, author: Author, events: ReadonlyArray<Event>): Advanced<Approval> =>
  advance(
    approvals,
    loaded,
    events.map((event, _, [first]) => {
      const approval = first?._tag === "Requested" ? opened(first.request) : (loaded.state as Approval)
      const verb = event._tag.toLowerCase()
      const [actionKind, status] = shapes[event._tag]
      return {
        actionKind,
        ...author,
        ...(event._tag === "Requested"
          ? {
              id: approval.requestedActionId,
              payloads: [approval.command, approval.targetState ?? [], approval.summary ?? []].flat()
            }
          : { causationActionId: approval.requestedActionId }),
        correlationId: author.correlationId ?? loaded.correlationId ?? null,
        actionName: `countersign.approval.${verb}`,
        status,
        evaluatedRisk: approval.risk,
        summary: `Approval of ${approval.actionName} ${verb}`,
        organizationId: approval.organizationId,
        capabilityId: approval.capabilityId,
        capabilityVersion: approval.capabilityVersion,
        approvalId: approval.id,
        targetType: approval.targetType,
        targetId: approval.targetId,
        routeOrToolName: approval.toolName,
        event
      }
    })
  )

/** A worker takes only the tasks that it knows, so one of an earlier release leaves these alone. */
export const settledTask = "approval_settled"
export const remindTask = "remind_approval"
export const remindedTask = "approval_reminded"

const settling: ReadonlySet<unknown> = new Set<Event["_tag"]>([
  "Approved",
  "Denied",
  "Cancelled",
  "Expired",
  "Superseded"
])

/** The job that wakes a request for the next step of its escalation. */
const nextReminder = ({
  id,
  organizationId,
  policy,
  requestedAt,
  escalatedAfterMillis
}: Approval): ReadonlyArray<Job> => {
  const step = policy.escalation?.find(({ afterMillis }) => afterMillis > (escalatedAfterMillis ?? -1))
  const ids = { approvalId: id, organizationId }
  return step ? [{ task: remindTask, ids, runAt: addDuration(requestedAt, step.afterMillis) }] : []
}

/**
 * Every change of a request is made here, so none is settled without the job that tells of it. Only the worker's
 * configuration says whether anyone listens.
 */
export const record = (loaded: Loaded<Approval>, author: Author, events: ReadonlyArray<Event>): Advanced<Approval> => {
  const { entries, writes, next } = entriesFor(loaded, author, events)
  const jobs = entries.flatMap(({ id, organizationId, event }): ReadonlyArray<Job> => {
    const ids = { approvalId: loaded.id, organizationId, entryId: id }
    if (event?._tag === "Requested") return nextReminder(next.state as Approval)
    if (event?._tag === "Reminded") return [{ task: remindedTask, ids }, ...nextReminder(next.state as Approval)]
    return settling.has(event?._tag) ? [{ task: settledTask, ids }] : []
  })
  return { entries, writes: [...writes, ...jobs.map(enqueue)], next }
}
