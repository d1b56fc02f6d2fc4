import { scopes } from "@countersign/access"
import type { Journal } from "@countersign/ledger"
import { AuthorizationDenied, type Caller, type PayloadReference, type Unavailable } from "@countersign/model"
import { contentsOf, disclose, type PayloadContents, Payloads, type Retained, whyNotWhole } from "@countersign/payloads"
import type { Database } from "@countersign/sql"
import { Effect, Struct } from "effect"
import type { Approval } from "./Approval.js"
import { ineligibility } from "./Decision.js"

/** What an approver has to see. The request can be approved only while each status is `found`. */
export interface Review {
  readonly approval: Approval
  /** The exact input, but for members that are marked as secret. */
  readonly command: PayloadContents
  /** For a guarded command, the state of the target that the request is bound to. */
  readonly targetState: PayloadContents | null
}

const referencesOf = ({ command, targetState }: Approval): ReadonlyArray<PayloadReference> =>
  targetState === null ? [command] : [command, targetState]

/** No one can vouch for a command that no one can read. It discloses nothing, and so records no read. */
export const checkReviewable = (approval: Approval): Effect.Effect<void, AuthorizationDenied | Unavailable, Payloads> =>
  Effect.gen(function* () {
    const payloads = yield* Payloads
    for (const reference of referencesOf(approval)) {
      const { _tag } = yield* payloads.read(approval.organizationId, reference)
      if (_tag === "Found") continue
      const what = reference === approval.command ? "command" : "state of the target"
      const message = `The ${what} of this request ${whyNotWhole[_tag]}, so it cannot be approved. Cancel or deny it.`
      return yield* new AuthorizationDenied({ reason: "NotReviewable", message })
    }
  })

const notPending = (): AuthorizationDenied =>
  new AuthorizationDenied({
    reason: "MissingScope",
    message: `The request is no longer pending, so reading its command needs the scope ${scopes.payloads}.`
  })

export const review = (
  caller: Caller,
  approval: Approval,
  reasonCode: string
): Effect.Effect<Review, AuthorizationDenied | Unavailable, Database | Journal | Payloads> =>
  Effect.gen(function* () {
    const refusal = ineligibility(approval, caller) ?? (approval.status === "pending" ? undefined : notPending())
    if (refusal !== undefined && !caller.scopes.includes(scopes.payloads)) return yield* refusal
    const [command, targetState] = yield* disclose(caller, {
      ...Struct.pick(approval, "targetType", "targetId"),
      approvalId: approval.id,
      causationActionId: approval.requestedActionId,
      references: referencesOf(approval),
      reasonCode,
      decisionPolicy: refusal === undefined ? "eligible_approver" : scopes.payloads
    })
    return {
      approval,
      command: contentsOf(approval.command, command as Retained),
      targetState: approval.targetState && contentsOf(approval.targetState, targetState as Retained)
    }
  })
