import { decoder, Identifier, maybe, DurationUpTo, Summary } from "@countersign/model"
import { Schema } from "effect"

export const CommandInput = Schema.Struct({
  deployment: maybe(Identifier),
  actionName: Identifier,
  actionVersion: maybe(Identifier),
  targetId: Identifier,
  /** The tool's input, as the call will send it. */
  commandInput: Schema.Unknown
})

const requestFields = { reasonCode: maybe(Identifier), assignee: maybe(Identifier) }

const ByTool = Schema.Struct({ tool: Identifier, input: Schema.Unknown, ...requestFields })
const ByAction = Schema.Struct({ ...CommandInput.fields, ...requestFields })
export type ApprovalRequestInput = typeof ByAction.Encoded
/** The call that the same principal will make. */
export type ApprovalCallInput = typeof ByTool.Encoded

const ValidationInput = Schema.Struct({ ...CommandInput.fields, approvalId: Identifier })
export type ApprovalValidationInput = typeof ValidationInput.Encoded

const CancelInput = Schema.Struct({ approvalId: Identifier, comment: maybe(Summary) })
export type CancelInput = typeof CancelInput.Encoded

const DecisionInput = Schema.Struct({ ...CancelInput.fields, confirmed: maybe(Schema.Boolean) })
export type DecisionInput = typeof DecisionInput.Encoded

const WaitOptions = Schema.Struct({ timeout: DurationUpTo("7 days"), organizationId: maybe(Identifier) })
export type WaitOptions = typeof WaitOptions.Encoded

export const decodeByTool = decoder(ByTool, "request")
export const decodeByAction = decoder(ByAction, "request")
export const decodeValidation = decoder(ValidationInput, "request")
export const decodeDecision = decoder(DecisionInput, "decision")
export const decodeCancel = decoder(CancelInput, "cancellation")
export const decodeWait = decoder(WaitOptions, "options")

export const ReviewInput = Schema.Struct({ approvalId: Identifier, reasonCode: maybe(Identifier) })
export type ReviewInput = typeof ReviewInput.Encoded
export const decodeReview = decoder(ReviewInput, "review")
