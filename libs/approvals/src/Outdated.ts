import { Deployments } from "@countersign/access"
import { fold, Journal, retryOnConflict, streamOf } from "@countersign/ledger"
import { systemActor, type Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"
import { asOf, isOpen } from "./Approval.js"
import { approvals, record } from "./ApprovalEntries.js"
import { stillSelected } from "./Decision.js"

/** Closes the open requests whose capability or policy the deployment no longer selects, so that none can come back. */
export const supersedeOutdated = (
  deployment: string
): Effect.Effect<void, Unavailable, Database | Journal | Deployments> =>
  Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal
    const deployments = yield* Deployments
    // The rows only say where to look. Each request is judged on its own entries.
    const candidates = yield* database.query<{ id: string }>(
      `select a.id from countersign.approvals as a
       where a.deployment = $1 and a.status in ('pending', 'approved') and a.used_at is null
         and a.expires_at > statement_timestamp()
         and not exists (
           select from countersign.selected_actions as s
           where s.deployment = a.deployment and s.action->>'name' = a.action_name
             and s.action->>'capabilityVersion' = a.capability_version and s.action->'policy' = a.policy)`,
      [deployment]
    )
    for (const { id } of candidates) {
      yield* Effect.gen(function* () {
        const loaded = fold(approvals, id, yield* journal.read(streamOf(approvals, id)))
        const approval = loaded.state
        if (approval === undefined || !isOpen(asOf(approval, loaded.now))) return
        const key = { deployment: approval.deployment, name: approval.actionName, version: approval.actionVersion }
        if (stillSelected(approval, yield* deployments.selected(key))) return
        yield* journal.commit(record(loaded, systemActor(approval.organizationId), [{ _tag: "Superseded" }]))
      }).pipe(retryOnConflict)
    }
  })
