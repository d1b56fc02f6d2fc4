import { Deployments } from "@countersign/access"
import { fold, Journal, retryOnConflict, streamOf } from "@countersign/ledger"
import { systemActor, type Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"
import { type Approval, asOf, isOpen } from "./Approval.js"
import { approvals, record } from "./ApprovalEntries.js"

type Candidate = Pick<
  Approval,
  "actionName" | "actionVersion" | "capabilityId" | "capabilityVersion" | "policy" | "requestedAt"
>

// The condition of the index `approvals_open`.
const open = `countersign.approvals where deployment = $1 and status in ('pending', 'approved') and used_at is null
  and expires_at > statement_timestamp()`

/**
 * Closes the deployment's open requests whose action has been withdrawn, or has had another capability or policy, at
 * any time since they were made. It reads the history, since an earlier release left such requests open.
 */
export const supersedeOutdated = (
  deployment: string
): Effect.Effect<void, Unavailable, Database | Journal | Deployments> =>
  Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const deployments = yield* Deployments

    const supersedeIfOutdated = (id: string): Effect.Effect<void, Unavailable> =>
      Effect.gen(function* () {
        const loaded = fold(approvals, id, yield* journal.read(streamOf(approvals, id)))
        const approval = loaded.state
        if (approval === undefined || !isOpen(asOf(approval, loaded.now))) return
        if (!(yield* deployments.changedSince(approval, approval.requestedAt))) return
        yield* journal.commit(record(loaded, systemActor(approval.organizationId), [{ _tag: "Superseded" }]))
      }).pipe(retryOnConflict)

    // The rows only say where to look. If the oldest request under some terms still holds, so do the later ones.
    const oldest = yield* database.query<Candidate>(
      `select action_name as "actionName", action_version as "actionVersion", capability_id as "capabilityId",
         capability_version as "capabilityVersion", policy, countersign.rfc3339(min(requested_at)) as "requestedAt"
       from ${open} group by 1, 2, 3, 4, 5`,
      [deployment]
    )
    for (const terms of oldest) {
      if (!(yield* deployments.changedSince({ ...terms, deployment }, terms.requestedAt))) continue
      const requests = yield* database.query<{ id: string }>(
        `select id from ${open} and action_name = $2 and action_version = $3 order by id`,
        [deployment, terms.actionName, terms.actionVersion]
      )
      for (const { id } of requests) yield* supersedeIfOutdated(id)
    }
  })
