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
import { actionPayloadTerms, type Stage, stageInput } from "@countersign/payloads"
import { Schema } from "effect"
import type { RunningCall } from "./Admission.js"
import { callFields, commandFields } from "./Call.js"
import { recordFailure } from "./Outcome.js"

/** As much as was known of a call when it ended. */
export interface Known {
  readonly toolName: string
  caller: Caller
  action?: SelectedAction
  /** As its tool says. */
  ownRefusals?: boolean | undefined
  running?: Pick<RunningCall, "call" | "claim" | "rules">
}

const fieldsOf = ({ caller, toolName, action, running }: Known): DraftFields => {
  if (running !== undefined) {
    const { call, claim } = running
    return {
      ...commandFields(call),
      idempotencyFingerprint: call.fingerprint,
      // A claim that was rolled back cannot be the cause, so its own cause is.
      ...(claim && {
        evaluatedRisk: claim.evaluatedRisk,
        approvalId: claim.approvalId,
        causationActionId: claim.causationActionId
      })
    }
  }
  const target = { targetType: "tool", targetId: Schema.is(Identifier)(toolName) ? toolName : "(invalid name)" }
  return {
    ...(action ? callFields(caller, action) : { ...caller.actor, actionName: "countersign.tool.unknown" }),
    ...target
  }
}

const approvalOf = (error: Refusal, { running }: Known): string | null | undefined => {
  if ("approvalId" in error) return error.approvalId
  const aboutApproval = error._tag === "AuthorizationDenied" && Schema.is(ApprovalInvalidReason)(error.reason)
  return aboutApproval ? running?.call.control.approvalId : null
}

const statuses: Partial<Record<Refusal["code"], EntryStatus>> = {
  APPROVAL_REQUIRED: "awaiting_approval",
  UNAVAILABLE: "failed"
}

/** The record of a call that did not succeed, unless it has one already or the database is out of reach. */
export const recordOf = (known: Known, error: Refusal | ToolFailed, stage: Stage): Change | undefined => {
  const { caller, action, running } = known
  if (error._tag === "ApprovalRequired" && error.opened) return undefined
  if (error._tag === "Unavailable" && (error.reason === "Unreachable" || error.reason === "ConnectionLost"))
    return undefined
  const about = fieldsOf(known)
  const causationActionId = ("entryId" in error && error.entryId) || about.causationActionId

  if (error._tag === "ToolFailed") {
    const hasOutcome = running !== undefined && action?.effect === "external"
    if (action === undefined || hasOutcome || action.ledger === "none") return undefined
    // Without the input, a secret of it cannot be found in the error's text, so then no text is kept.
    const detail = running || action.secretFields.length === 0 ? error.detail : "It failed before it was admitted."
    const terms = running?.call ?? { payloadTerms: actionPayloadTerms(caller.actor.organizationId, action) }
    const { fields, writes } = recordFailure(terms, { outcome: "failed", error: detail }, stage)
    return { entries: [draft({ ...about, ...fields, causationActionId })], writes }
  }

  const reason = "reason" in error ? error.reason : undefined
  // What a rule denies is kept, so that it can be explained, and a changed rule tried on it.
  const kept = running && reason === "DeniedByRule" ? stageInput(stage, running.call) : []
  // The message stays out: it may name a field of the input, and an entry can never be erased.
  const entry = draft({
    ...about,
    status: statuses[error.code] ?? "denied",
    summary: `Refused: ${error.code}${reason ? ` (${reason})` : ""}`,
    approvalId: approvalOf(error, known) ?? about.approvalId,
    causationActionId,
    payloads: kept.length > 0 ? kept.map(({ reference }) => reference) : null,
    event: { _tag: "Refused", code: error.code, reason, rules: running?.rules }
  })
  return { entries: [entry], writes: kept.flatMap(({ writes }) => writes) }
}
