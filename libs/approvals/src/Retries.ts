// Trying a command again under its approval, once it is known to have left no effect.
import { Deployments } from "@countersign/access"
import { type Change, combine, fold, Journal, streamOf } from "@countersign/ledger"
import { type Draft, systemActor, type Unavailable } from "@countersign/model"
import type { DatabaseService } from "@countersign/sql"
import { Effect } from "effect"
import type { Approval } from "./Approval.js"
import { approvals, record } from "./ApprovalEntries.js"
import { use } from "./Asking.js"
import { requestLookup, requestsOf } from "./Lookups.js"

/** The change that makes a claim's approval usable again. It is empty unless the policy allows one more try. */
export const returnApproval = (claim: Draft): Effect.Effect<Change, Unavailable, Journal | Deployments> =>
  Effect.gen(function* () {
    if (claim.approvalId === null) return combine()
    const journal = yield* Journal
    const history = yield* journal.read(streamOf(approvals, claim.approvalId))
    const loaded = fold(approvals, claim.approvalId, history)
    const approval = loaded.state
    const retried = history.entries.filter(({ event }) => event?._tag === "Returned").length
    if (approval?.status !== "approved" || approval.usedByActionId !== claim.id) return combine()
    if (retried >= (approval.policy.retries ?? 0) || history.now >= approval.expiresAt) return combine()
    // While it was in use, neither a newer request nor a change of policy had anything to supersede.
    const { wanted, from } = requestsOf(approval.commandKey)
    if (from(yield* journal.load(wanted)).newest.id !== approval.id) return combine()
    if (yield* (yield* Deployments).changedSince(approval, approval.requestedAt)) return combine()
    return record(loaded, systemActor(approval.organizationId), [{ _tag: "Returned", actionId: claim.id }])
  })

/**
 * The change that uses a returned approval up again, when the claim turns out to have taken effect after all. If
 * another try has it at that moment, that one can then not return it. A claim under a standing approval has returned nothing.
 */
export const retakeApproval = (claim: Draft): Effect.Effect<Change, Unavailable, Journal> =>
  Effect.gen(function* () {
    if (claim.event?.standingId !== undefined) return combine()
    const loaded = claim.approvalId && (yield* (yield* Journal).find(requestLookup, claim.approvalId))
    return loaded && loaded.state?.status === "approved" && loaded.state.usedByActionId !== claim.id
      ? use(loaded, systemActor(claim.organizationId), claim.id)
      : combine()
  })

/** Whether a try is under way that could still give this approval back. */
export const mayComeBack = (
  { policy, usedByActionId }: Approval,
  database: DatabaseService
): Effect.Effect<boolean, Unavailable> =>
  policy.retries && usedByActionId !== null
    ? Effect.map(
        database.query("select from countersign.dispatches where entry_id = $1 and not marked", [usedByActionId]),
        (open) => open.length > 0
      )
    : Effect.succeed(false)
