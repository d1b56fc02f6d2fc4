// Finds the request that belongs to a command, so that a caller need not carry its id. No I/O.
import { type Advanced, type Change, combine, type Loaded, unwritten } from "@countersign/ledger"
import {
  addDuration,
  ApprovalDenied,
  type ApprovalInvalidReason,
  ApprovalRequired,
  type Author,
  AuthorizationDenied,
  newId,
  NotFound,
  requirementsOf,
  type RulesRecord,
  systemActor
} from "@countersign/model"
import type { StandingApproval } from "@countersign/model/shapes"
import { type PayloadTerms, type Stage, stageInput, stagePayload } from "@countersign/payloads"
import { enqueue } from "@countersign/sql"
import { type Approval, asOf, type Event, isOpen, type Terms } from "./Approval.js"
import { record } from "./ApprovalEntries.js"
import type { CommandRequests } from "./Lookups.js"
import { withinLimit } from "./PendingLimit.js"
import { serves } from "./Standing.js"
import { approvalIdOf, denialStands, invalidity, mismatchOf } from "./Validation.js"

export const openedTask = "approval_opened"
export const expireTask = "expire_approval"

export interface Ask {
  readonly author: Author
  readonly terms: Terms
  /** The command's input as canonical JSON. */
  readonly input: string
  readonly payloadTerms: PayloadTerms
  /** For a guarded command, its target's state as canonical JSON. */
  readonly targetState?: string | undefined
  readonly summary?: string | undefined
  /** Why the rules hold it. */
  readonly heldBy?: RulesRecord | undefined
  /** The command could have been held, and as things stand needs no approval. */
  readonly waived?: boolean | undefined
  /** The standing approvals that may be tried for it, in order. */
  readonly standing?: ReadonlyArray<Loaded<StandingApproval>> | undefined
  readonly reasonCode?: string | null | undefined
  readonly assignee?: string | null | undefined
  readonly offeredFor?: Approval["offeredFor"] | undefined
  /** How many requests the principal may have waiting. */
  readonly mostPending?: number | undefined
}

/** The change that opens a request, with events that follow at once. One statement writes a request's row only once. */
type Opening = (events: ReadonlyArray<Event>) => Advanced<Approval>

/** Nothing has been written: the caller commits `change` together with its own. */
export type Answer =
  | Readonly<{ _tag: "Approved"; approval: Approval; stream: Loaded<Approval> }>
  | Readonly<{ _tag: "Standing"; standing: StandingApproval; stream: Loaded<StandingApproval>; change: Change }>
  | Readonly<{ _tag: "Waived"; change: Change }>
  | Readonly<{ _tag: "Held"; approval: Approval; change: Change | undefined; opening?: Opening }>
  | Readonly<{ _tag: "Refused"; error: ApprovalDenied | AuthorizationDenied | NotFound }>

/** Uses an approval up. It goes into the statement of the claim. */
export const use = (approval: Loaded<Approval>, author: Author, claimId: string): Change =>
  record(approval, author, [{ _tag: "Used", at: approval.now, actionId: claimId }])

/** Who has to approve, in a few words. */
const peopleOf = (policy: Approval["policy"]): string => {
  const most = Math.max(...requirementsOf(policy).map(({ quorum }) => quorum))
  if (policy.also)
    return `the approval of at least ${most === 1 ? "one person" : `${most} people`}, under several policies`
  return most === 1 ? "a person's approval" : `the approval of ${most} people`
}

/** `why`: the rules that hold the call now, and what they say. */
export const approvalRequired = (
  { approval, change }: Extract<Answer, { _tag: "Held" }>,
  why?: Readonly<{ rules: ReadonlyArray<string>; reasons: string }>
): ApprovalRequired =>
  new ApprovalRequired({
    approvalId: approval.id,
    expiresAt: approval.expiresAt,
    opened: change !== undefined,
    ...(why && { rules: why.rules }),
    message:
      `${approval.actionName} needs ${peopleOf(approval.policy)}, and has not run. ${why?.reasons ? `${why.reasons} ` : ""}` +
      `Request ${approval.id} waits until ${approval.expiresAt}. Once it is approved, repeat this call unchanged.`
  })

export const approvalNotFound = (id: string): NotFound =>
  new NotFound({ message: `There is no approval ${id} in this organization.` })

const denied = (approval: Approval): Answer => ({
  _tag: "Refused",
  error: new ApprovalDenied({
    approvalId: approval.id,
    comment: approval.comment,
    until: approval.expiresAt,
    message:
      `user:${approval.decidedByPrincipalId} denied this command${approval.comment ? `: ${approval.comment}` : ""}` +
      (/[.!?]$/.test(approval.comment ?? "") ? " " : ". ") +
      `Do not repeat it: it cannot be requested again before ${approval.expiresAt} unless an approver reopens it.`
  })
})

const wording: Readonly<Partial<Record<ApprovalInvalidReason, string>>> = {
  ApprovalExpired: "has expired",
  ApprovalCancelled: "was cancelled",
  ApprovalSuperseded: "was superseded",
  ApprovalUsed: "has already been used",
  PrincipalMismatch: "was requested by another principal, or under another delegation",
  ActionMismatch: "is for another action",
  TargetMismatch: "is for another target",
  FingerprintMismatch: "is for a command with other input, or for another state of its target",
  RiskMismatch: "was given for another risk",
  PolicyMismatch: "was given under another policy"
}

/** What one particular approval means for the command. */
const answerOf = (loaded: Loaded<Approval>, ask: Ask): Answer => {
  const approval = loaded.state
  const reason = invalidity(approval, ask.terms, loaded.now)
  if (approval === undefined || reason === "ApprovalNotFound")
    return { _tag: "Refused", error: approvalNotFound(loaded.id) }
  if (reason === "ApprovalPending") return { _tag: "Held", approval, change: undefined }
  if (reason === "ApprovalDenied" && denialStands(approval, loaded.now)) return denied(approval)
  if (reason === undefined) return { _tag: "Approved", approval, stream: loaded }
  const message = `Approval ${approval.id} ${wording[reason] ?? "was denied"}. To ask for a new one, repeat the call without approvalId.`
  return { _tag: "Refused", error: new AuthorizationDenied({ reason, message }) }
}

const standingFor = ({ standing, terms }: Ask): Loaded<StandingApproval> | undefined =>
  standing?.find(({ state, now }) => state !== undefined && serves(state, terms, now))

/** Closes `previous` if the record still has it open, and opens the next request for the command if it needs one. */
const open = (previous: Loaded<Approval>, ask: Ask, stage: Stage): Answer => {
  const { terms, payloadTerms, mostPending } = ask
  const { organizationId } = terms
  const { now, state } = previous
  const closing =
    state !== undefined && isOpen(state)
      ? record(previous, systemActor(organizationId), [{ _tag: now < state.expiresAt ? "Superseded" : "Expired" }])
      : combine()
  if (ask.waived) return { _tag: "Waived", change: closing }
  const stream = standingFor(ask)
  if (stream?.state) return { _tag: "Standing", standing: stream.state, stream, change: closing }

  const [command, summary] = stageInput(stage, ask)
  const targetState =
    ask.targetState === undefined ? undefined : stagePayload(stage, payloadTerms, "target_state", ask.targetState)
  const generation = (state?.generation ?? 0) + 1
  const request = {
    id: approvalIdOf(terms.commandKey, generation),
    ...terms,
    requestedActionId: newId(),
    assignee: ask.assignee ?? null,
    reasonCode: ask.reasonCode ?? null,
    command: command.reference,
    targetState: targetState?.reference ?? null,
    requestedAt: now,
    expiresAt: addDuration(now, terms.policy.lifetimeMillis),
    generation,
    ...(ask.heldBy && { rules: ask.heldBy }),
    ...(summary && { summary: summary.reference }),
    ...(ask.offeredFor && { offeredFor: ask.offeredFor })
  }
  // The worker schedules the expiry, and its configuration says who is notified.
  const followUp = enqueue({ task: openedTask, ids: { approvalId: request.id, organizationId } })
  const writes = [
    command.writes,
    targetState?.writes ?? [],
    summary?.writes ?? [],
    followUp,
    mostPending ? withinLimit(terms, mostPending) : []
  ].flat()
  const opening: Opening = (events) => {
    const recorded = record(unwritten(request.id, now), ask.author, [{ _tag: "Requested", request }, ...events])
    return { next: recorded.next, ...combine(closing, recorded, { entries: [], writes }) }
  }
  const change = opening([])
  return { _tag: "Held", approval: change.next.state as Approval, change, opening }
}

export const askFor = (ask: Ask, { newest, named }: CommandRequests, stage: Stage): Answer => {
  if (named === undefined) {
    if (newest.state === undefined) return open(newest, ask, stage)
    if (denialStands(newest.state, newest.now)) return denied(newest.state)
    const current = answerOf(newest, ask)
    const needless = current._tag === "Held" && (ask.waived || standingFor(ask) !== undefined)
    return current._tag === "Refused" || needless ? open(newest, ask, stage) : current
  }
  const { state } = named
  if (state?.commandKey !== ask.terms.commandKey) return answerOf(named, ask)
  const stillOpen = isOpen(asOf(state, named.now))
  // An approval can be returned just as the next request is opened, and must not get around the answer to that one.
  if (named.id !== newest.id)
    return answerOf(stillOpen ? { ...named, state: { ...state, status: "superseded" } } : named, ask)
  // An approval for this very command, but under terms that have since changed, is replaced like any other.
  const outdated = (stillOpen || state.status === "superseded") && mismatchOf(state, ask.terms) !== undefined
  return outdated ? open(named, ask, stage) : answerOf(named, ask)
}
