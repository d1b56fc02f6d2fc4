import { breakInContinuity, type Call, type Command, createdTargetProtocol } from "@countersign/actions"
import type { Approval } from "@countersign/approvals"
import {
  ActionPolicyRequired,
  CreatedCommandReplayCorrupt,
  CreatedCommandReplayIncomplete,
  type Entry,
  type Risk,
  type SelectedAction
} from "@countersign/model"
import { Either } from "effect"

/** What the handler believes about its command. Each is optional, and each that is given must match the admission. */
export interface CreatedCommandMetadata {
  readonly commandTargetType?: string | undefined
  readonly canonicalTargetType?: string | undefined
  readonly resultReferenceType?: string | undefined
  readonly evaluatedRisk?: Risk | undefined
  readonly idempotencyKey?: string | undefined
}

export type CreatedTarget = NonNullable<SelectedAction["createdTarget"]>

/** The declaration that the executor works from, once every precondition holds. */
export const createdTargetOf = (
  { action, control, ruling }: Call,
  metadata: CreatedCommandMetadata,
  approval: "never" | "required"
): Either.Either<CreatedTarget, ActionPolicyRequired> => {
  const refuse = (
    reason: ActionPolicyRequired["reason"],
    problem: string
  ): Either.Either<never, ActionPolicyRequired> =>
    Either.left(
      new ActionPolicyRequired({ reason, message: `${action.name} cannot run as a created command: ${problem}.` })
    )
  const created = action.createdTarget
  if (action.enforcement !== "handler") return refuse("WrongExecutor", "it is not handler-enforced")
  if (action.ledger !== "required") return refuse("WrongExecutor", "it does not require the ledger")
  if (created?.protocol !== createdTargetProtocol) return refuse("WrongExecutor", "it does not declare createdTarget")
  const declared = action.approval === "conditional" && ruling ? "required" : action.approval
  if (declared !== approval) return refuse("WrongExecutor", `this executor is for approval "${approval}"`)
  if (!control.idempotencyKey) return refuse("MetadataMismatch", "it was admitted without an idempotency key")
  const admitted: Required<CreatedCommandMetadata> = {
    commandTargetType: created.commandTargetType,
    canonicalTargetType: action.targetType,
    resultReferenceType: created.resultReferenceType,
    evaluatedRisk: action.risk,
    idempotencyKey: control.idempotencyKey
  }
  const wrong = (Object.keys(admitted) as ReadonlyArray<keyof CreatedCommandMetadata>).find(
    (field) => metadata[field] !== undefined && metadata[field] !== admitted[field]
  )
  return wrong ? refuse("MetadataMismatch", `the handler's ${wrong} is not the admitted one`) : Either.right(created)
}

/** What a created command made. */
export interface CreatedResult {
  readonly reference: { readonly type: string; readonly id: string }
  /** The canonical entry, whose target is the created one. */
  readonly entry: Entry
}

export const referenceTo = (created: CreatedTarget, targetId: string): string =>
  `${created.resultReferenceType}:${targetId}`

const sameInBoth = ["actionName", "actionVersion", "evaluatedRisk", "approvalId", "idempotencyFingerprint"] as const

const authorized = ({ id, event }: Entry, approval: Approval | undefined): boolean =>
  event?.standingId === undefined ? approval?.usedByActionId === id : approval?.standingId === event.standingId

/** Checks a stored result against its claim before anything is made of it. */
export const resultOf = (
  { claim, result }: Command,
  action: SelectedAction,
  created: CreatedTarget,
  approval: Approval | undefined
): Either.Either<CreatedResult, CreatedCommandReplayIncomplete | CreatedCommandReplayCorrupt> => {
  const subject = `The command claimed in entry ${claim.id}`
  const advice = "It will not run again: an operator has to find out what it created."
  if (result === undefined) {
    return Either.left(
      new CreatedCommandReplayIncomplete({ entryId: claim.id, message: `${subject} has no result. ${advice}` })
    )
  }
  const checks = {
    status: result.status === "succeeded" && result.event?._tag === "Succeeded",
    causationActionId: result.causationActionId === claim.id,
    approval: claim.approvalId === null ? action.approval !== "required" : authorized(claim, approval),
    targetType: result.targetType === action.targetType,
    commandResultRef: result.mutationDetail?.commandResultRef === referenceTo(created, result.targetId)
  }
  const wrong =
    Object.entries(checks).find(([, holds]) => !holds)?.[0] ??
    sameInBoth.find((field) => result[field] !== claim[field]) ??
    breakInContinuity(claim, result)
  if (wrong === undefined)
    return Either.right({ reference: { type: created.resultReferenceType, id: result.targetId }, entry: result })
  const message = `${subject} has a result whose ${wrong} does not fit. ${advice}`
  return Either.left(new CreatedCommandReplayCorrupt({ entryId: claim.id, message }))
}
