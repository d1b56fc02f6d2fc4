import type { Change } from "@countersign/ledger"
import {
  ApprovalInvalidReason,
  type Caller,
  draft,
  type DraftFields,
  type EntryStatus,
  Identifier,
  type Refusal,
  type SelectedAction,
  type ToolFailed
} from "@countersign/model"
import { keeperFor, type PayloadsService } from "@countersign/payloads"
import { Schema } from "effect"
import { callFields, commandFields, type Invocation } from "./Invocation.js"
import { failure } from "./Outcome.js"

/** As much as was known of a call when it ended. */
export interface Progress {
  caller: Caller
  readonly toolName: string
  action?: SelectedAction
  invocation?: Invocation
  /** A tool with `ownRefusals` has recorded its refusal. */
  recorded?: boolean
}

const subjectOf = ({ caller, toolName, action, invocation }: Progress): DraftFields => {
  if (invocation !== undefined) return { ...commandFields(invocation), idempotencyFingerprint: invocation.fingerprint }
  const target = { targetType: "tool", targetId: Schema.is(Identifier)(toolName) ? toolName : "(invalid name)" }
  return {
    ...(action ? callFields(caller, action) : { ...caller.actor, actionName: "countersign.tool.unknown" }),
    ...target
  }
}

const approvalOf = (error: Refusal, { invocation }: Progress): string | null | undefined => {
  if ("approvalId" in error) return error.approvalId
  const aboutApproval = error._tag === "AuthorizationDenied" && Schema.is(ApprovalInvalidReason)(error.reason)
  return aboutApproval ? invocation?.control.approvalId : null
}

/** The record of a call that did not succeed, unless it has one already or the database is out of reach. */
export const recordOf = (
  progress: Progress,
  error: Refusal | ToolFailed,
  payloads: PayloadsService
): Change | undefined => {
  const { caller, action, invocation } = progress
  if (error._tag === "ToolFailed") {
    const hasTerminalEntry = invocation?.action.effect === "external" && invocation.action.ledger === "required"
    if (action === undefined || hasTerminalEntry || action.ledger === "none") return undefined
    // Without the input, a secret of it cannot be found in the error's text, so then no text is kept.
    const known =
      invocation || action.secretFields.length === 0 ? error : { detail: "It failed before it was admitted." }
    const keep = invocation?.keep ?? keeperFor(payloads, { organizationId: caller.actor.organizationId, action })
    const { fields, writes } = failure(keep, known)
    return { entries: [draft({ ...subjectOf(progress), ...fields, causationActionId: error.entryId })], writes }
  }
  if (error._tag === "ApprovalRequired" && error.opened) return undefined
  if (error._tag === "Unavailable" && (error.reason === "Unreachable" || error.reason === "ConnectionLost"))
    return undefined

  const reason = "reason" in error ? error.reason : undefined
  const statuses: Partial<Record<Refusal["code"], EntryStatus>> = {
    APPROVAL_REQUIRED: "awaiting_approval",
    UNAVAILABLE: "failed"
  }
  // The message stays out: it may name a field of the input, and an entry can never be erased.
  const entry = draft({
    ...subjectOf(progress),
    status: statuses[error.code] ?? "denied",
    summary: `Refused: ${error.code}${reason ? ` (${reason})` : ""}`,
    approvalId: approvalOf(error, progress),
    causationActionId: "entryId" in error ? error.entryId : null,
    event: { _tag: "Refused", code: error.code, reason }
  })
  return { entries: [entry], writes: [] }
}
