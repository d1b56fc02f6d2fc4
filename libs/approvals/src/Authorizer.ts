import { type Change, combine, type Loaded, unwritten } from "@countersign/ledger"
import {
  addDuration,
  ApprovalDenied,
  type ApprovalInvalidReason,
  ApprovalRequired,
  AuthorizationDenied,
  newId,
  NotFound,
  systemActor,
  type Unavailable
} from "@countersign/model"
import type { Keep } from "@countersign/payloads"
import { enqueue } from "@countersign/sql"
import { Effect } from "effect"
import { type Approval, asOf, isOpen, type Terms } from "./Approval.js"
import { type Author, record } from "./ApprovalEntries.js"
import { ApprovalStore } from "./ApprovalStore.js"
import { PendingLimit, withinLimit } from "./PendingLimit.js"
import { approvalIdOf, denialStands, invalidity, mismatchOf } from "./Validation.js"

export const openedTask = "approval_opened"
export const expireTask = "expire_approval"

export interface Ask {
  readonly author: Author
  readonly terms: Terms
  /** The command's input as canonical JSON. */
  readonly input: string
  readonly keep: Keep
  /** For a guarded command, its target's state as canonical JSON. */
  readonly targetState?: string | undefined
  /** The owner of a conditional policy has found that this command needs no approval. */
  readonly waived?: boolean | undefined
  readonly reasonCode: string | null
  readonly assignee: string | null
}

/** Where a command stands. Nothing has been written: the caller commits `change` together with its own. */
export type Standing =
  | Readonly<{ _tag: "Granted"; approval: Approval; use: (preflightId: string) => Change }>
  | Readonly<{ _tag: "Waived"; change: Change }>
  | Readonly<{ _tag: "Held"; approval: Approval; change: Change | undefined }>
  | Readonly<{ _tag: "Refused"; error: ApprovalDenied | AuthorizationDenied | NotFound }>

export const approvalRequired = ({ approval, change }: Extract<Standing, { _tag: "Held" }>): ApprovalRequired =>
  new ApprovalRequired({
    approvalId: approval.id,
    expiresAt: approval.expiresAt,
    opened: change !== undefined,
    message:
      `${approval.actionName} needs ${approval.policy.quorum === 1 ? "a person's approval" : `the approval of ${approval.policy.quorum} people`}, and has not run. Request ${approval.id} waits until ` +
      `${approval.expiresAt}. Once it is approved, repeat this call unchanged.`
  })

export const approvalNotFound = (id: string): NotFound =>
  new NotFound({ message: `There is no approval ${id} in this organization.` })

const denied = (approval: Approval): Standing => ({
  _tag: "Refused",
  error: new ApprovalDenied({
    approvalId: approval.id,
    comment: approval.comment,
    until: approval.expiresAt,
    message:
      `user:${approval.decidedByPrincipalId} denied this command${approval.comment ? `: ${approval.comment}` : "."} ` +
      `Do not repeat it: it cannot be requested again before ${approval.expiresAt} unless an approver reopens it.`
  })
})

const wording: Readonly<Partial<Record<ApprovalInvalidReason, string>>> = {
  ApprovalExpired: "has expired",
  ApprovalCancelled: "was cancelled",
  ApprovalSuperseded: "was replaced by a newer request",
  ApprovalUsed: "has already been used",
  PrincipalMismatch: "was requested by another principal, or under another delegation",
  ActionMismatch: "is for another action",
  TargetMismatch: "is for another target",
  FingerprintMismatch: "is for a command with other input, or for another state of its target",
  RiskMismatch: "was given for another risk",
  PolicyMismatch: "was given under another policy"
}

/** Where the command stands with one particular approval. */
const standingWith = (loaded: Loaded<Approval>, ask: Ask): Standing => {
  const approval = loaded.state
  const reason = invalidity(approval, ask.terms, loaded.now)
  if (approval === undefined || reason === "ApprovalNotFound")
    return { _tag: "Refused", error: approvalNotFound(loaded.id) }
  if (reason === "ApprovalPending") return { _tag: "Held", approval, change: undefined }
  if (reason === "ApprovalDenied" && denialStands(approval, loaded.now)) return denied(approval)
  if (reason === undefined) {
    const use = (actionId: string): Change => record(loaded, ask.author, [{ _tag: "Used", at: loaded.now, actionId }])
    return { _tag: "Granted", approval, use }
  }
  const message = `Approval ${approval.id} ${wording[reason] ?? "was denied"}. To ask for a new one, repeat the call without approvalId.`
  return { _tag: "Refused", error: new AuthorizationDenied({ reason, message }) }
}

/** Closes `previous` if the record still has it open, and opens the next request for the command if it needs one. */
const open = (previous: Loaded<Approval>, ask: Ask, mostPending: number | undefined): Standing => {
  const { terms } = ask
  const { organizationId } = terms
  const { now, state } = previous
  const closing =
    state !== undefined && isOpen(state)
      ? record(previous, systemActor(organizationId), [{ _tag: now < state.expiresAt ? "Superseded" : "Expired" }])
      : combine()
  if (ask.waived) return { _tag: "Waived", change: closing }

  const command = ask.keep("command_input", ask.input)
  const targetState = ask.targetState === undefined ? undefined : ask.keep("target_state", ask.targetState)
  const generation = (state?.generation ?? 0) + 1
  const request = {
    ...terms,
    id: approvalIdOf(terms.commandKey, generation),
    requestedActionId: newId(),
    assignee: ask.assignee,
    reasonCode: ask.reasonCode,
    command: command.reference,
    targetState: targetState?.reference ?? null,
    requestedAt: now,
    expiresAt: addDuration(now, terms.policy.lifetimeMillis),
    generation
  }
  const opening = record(unwritten(request.id, now), ask.author, [{ _tag: "Requested", request }])
  // The worker schedules the expiry, and its configuration says who is notified.
  const followUp = enqueue({ task: openedTask, ids: { approvalId: request.id, organizationId } })
  const change = combine(closing, opening, {
    entries: [],
    writes: [
      command.writes,
      targetState?.writes ?? [],
      followUp,
      mostPending ? withinLimit(terms, mostPending) : []
    ].flat()
  })
  return { _tag: "Held", approval: opening.next.state as Approval, change }
}

/** Finds the request that belongs to a command, so that a caller need not carry its id. */
export class Authorizer extends Effect.Service<Authorizer>()("countersign/Authorizer", {
  effect: Effect.gen(function* () {
    const store = yield* ApprovalStore

    const standing = (ask: Ask, approvalId: string | null): Effect.Effect<Standing, Unavailable> =>
      Effect.gen(function* () {
        const mostPending = yield* PendingLimit
        if (approvalId !== null) {
          const named = yield* store.load(approvalId)
          // An approval for this very command, but under terms that have since changed, is replaced like any other.
          const outdated =
            named.state?.commandKey === ask.terms.commandKey &&
            mismatchOf(named.state, ask.terms) !== undefined &&
            isOpen(asOf(named.state, named.now))
          return outdated ? open(named, ask, mostPending) : standingWith(named, ask)
        }
        const latest = yield* store.latest(ask.terms.commandKey)
        if (latest.state === undefined) return open(latest, ask, mostPending)
        if (denialStands(latest.state, latest.now)) return denied(latest.state)
        const current = standingWith(latest, ask)
        return current._tag === "Refused" ? open(latest, ask, mostPending) : current
      })

    return { standing }
  })
}) {}
