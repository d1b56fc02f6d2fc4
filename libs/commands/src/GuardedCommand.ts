import type { Assessment, Call } from "@countersign/actions"
import { ActionPolicyRequired, decoder, Risk, type SelectedAction } from "@countersign/model"
import { higherRisk } from "@countersign/rules"
import { Either, Schema } from "effect"

const Evaluation = Schema.Struct({
  /** Under `approval: "required"`, false is overruled. */
  approvalRequired: Schema.Boolean,
  /** Counts only where it is above the action's own. */
  risk: Schema.optional(Risk)
})
export type Evaluation = typeof Evaluation.Type

const refuse = (
  action: SelectedAction,
  reason: ActionPolicyRequired["reason"],
  problem: string
): Either.Either<never, ActionPolicyRequired> =>
  Either.left(
    new ActionPolicyRequired({ reason, message: `${action.name} cannot run as a guarded command: ${problem}` })
  )

export const checkGuardable = (
  { action, ruling }: Call,
  hasEvaluator: boolean
): Either.Either<void, ActionPolicyRequired> => {
  if (action.enforcement !== "handler") return refuse(action, "WrongExecutor", 'declare enforcement: "handler".')
  if (action.createdTarget !== null) return refuse(action, "WrongExecutor", "its target does not exist yet.")
  if (action.approval === "conditional" && !hasEvaluator && ruling === undefined) {
    return refuse(action, "ConditionalPolicy", "its policy is conditional, and the handler gave no evaluate.")
  }
  return Either.void
}

const decodeEvaluation = decoder(Evaluation, "its answer")

/** An evaluator can only add caution to what the action declares. An answer that makes no sense runs nothing. */
export const applyEvaluation = (
  { action, ruling }: Call,
  answer: unknown
): Either.Either<Pick<Assessment, "risk" | "waived">, ActionPolicyRequired> => {
  const decoded = decodeEvaluation(answer)
  if (Either.isLeft(decoded)) return refuse(action, "ConditionalPolicy", `evaluate is wrong: ${decoded.left.message}`)
  const { approvalRequired, risk = action.risk } = decoded.right
  if (approvalRequired && action.approval === "never" && ruling === undefined) {
    return refuse(action, "ConditionalPolicy", 'evaluate asks for an approval. Declare approval: "conditional".')
  }
  return Either.right({
    risk: higherRisk(action.risk, risk),
    waived: !approvalRequired && action.approval !== "required"
  })
}
