import { Deployments } from "@countersign/access"
import { Callers, Journal, retryOnConflict } from "@countersign/ledger"
import {
  ActionPolicyRequired,
  type ApprovalDenied,
  type ApprovalInvalidReason,
  type AuthorizationDenied,
  authorOf,
  commandFingerprint,
  defaultDeployment,
  InvalidInput,
  type Json,
  type NotFound,
  type RequestContext,
  snapshotJson,
  traced,
  type Unavailable
} from "@countersign/model"
import { checkedKeeperFor, Payloads } from "@countersign/payloads"
import { Effect } from "effect"
import type { Approval } from "./Approval.js"
import * as Input from "./ApprovalInput.js"
import { ApprovalStore } from "./ApprovalStore.js"
import { type Ask, Authorizer } from "./Authorizer.js"
import { invalidity, termsOf } from "./Validation.js"

export type ApprovalValidation =
  Readonly<{ valid: true; approval: Approval }> | Readonly<{ valid: false; reason: ApprovalInvalidReason }>

type ChangeError = NotFound | InvalidInput | Unavailable | AuthorizationDenied

export interface Requests {
  /**
   * Opens a request for a published action that requires approval, or finds the one that is open for the same
   * command. The gate does this by itself, so call it only to ask ahead or to name an assignee.
   */
  readonly request: (
    context: RequestContext,
    input: Input.ApprovalRequestInput
  ) => Effect.Effect<Approval, ChangeError | ActionPolicyRequired | ApprovalDenied>
  /** Whether an approval authorizes this caller's command now. It does not use the approval up: only the gate does. */
  readonly validateApprovedAction: (
    context: RequestContext,
    input: Input.ApprovalValidationInput
  ) => Effect.Effect<ApprovalValidation, Exclude<ChangeError, NotFound> | ActionPolicyRequired>
}

export const makeRequests: Effect.Effect<
  Requests,
  never,
  Journal | Callers | ApprovalStore | Authorizer | Deployments | Payloads
> = Effect.gen(function* () {
  const journal = yield* Journal
  const callers = yield* Callers
  const store = yield* ApprovalStore
  const authorizer = yield* Authorizer
  const deployments = yield* Deployments
  const payloads = yield* Payloads

  /** Risk, target type and policy come from the published graph, never from the caller. */
  const askFor = Effect.fnUntraced(function* (context: RequestContext, input: typeof Input.RequestInput.Type) {
    const caller = yield* callers.admit(context)
    const key = {
      deployment: input.deployment ?? defaultDeployment,
      name: input.actionName,
      version: input.actionVersion ?? "v1"
    }
    const action = yield* deployments.selected(key)
    if (action?.approval === "conditional") {
      const message = `${key.name} has a conditional policy, which only its own tool can evaluate. Call the tool.`
      return yield* new ActionPolicyRequired({ reason: "ConditionalPolicy", message })
    }
    if (!action?.policy) {
      const message = `Deployment ${key.deployment} does not select ${key.name} ${key.version} with approval "required".`
      return yield* new ActionPolicyRequired({ reason: "NotSelected", message })
    }
    if (action.enforcement === "handler") {
      const message = `The request for ${key.name} is bound to facts that only its handler knows. Call the tool.`
      return yield* new ActionPolicyRequired({ reason: "WrongExecutor", message })
    }
    if (input.assignee && action.policy.quorum > 1) {
      return yield* new InvalidInput({
        field: "assignee",
        message: `assignee names one person, and ${key.name} needs ${action.policy.quorum}.`
      })
    }
    const text = yield* snapshotJson(input.commandInput, { name: "commandInput" })
    const { targetType, risk } = action
    const fingerprint = commandFingerprint(action, input.targetId, JSON.parse(text) as Json)
    const terms = termsOf(caller, action, action.policy, {
      targetType,
      targetId: input.targetId,
      commandFingerprint: fingerprint,
      fingerprint,
      risk
    })
    return {
      author: authorOf(caller),
      terms,
      input: text,
      keep: yield* checkedKeeperFor(payloads, {
        organizationId: terms.organizationId,
        action,
        target: terms,
        input: text
      }),
      reasonCode: input.reasonCode ?? null,
      assignee: input.assignee ?? null
    } satisfies Ask
  })

  return {
    request: (context, input) =>
      Effect.gen(function* () {
        const standing = yield* authorizer.standing(yield* askFor(context, yield* Input.decodeRequest(input)), null)
        if (standing._tag === "Refused") return yield* standing.error
        if (standing._tag === "Held" && standing.change !== undefined) yield* journal.commit(standing.change)
        return standing._tag === "Waived"
          ? yield* Effect.dieMessage("Only an evaluator waives approval.")
          : standing.approval
      }).pipe(retryOnConflict, traced("ApprovalService.request")),

    validateApprovedAction: (context, input) =>
      Effect.gen(function* () {
        const { approvalId, ...command } = yield* Input.decodeValidation(input)
        const { terms } = yield* askFor(context, command)
        const { state, now } = yield* store.load(approvalId)
        const reason = invalidity(state, terms, now)
        return reason === undefined
          ? { valid: true as const, approval: state as Approval }
          : { valid: false as const, reason }
      }).pipe(traced("ApprovalService.validateApprovedAction"))
  }
})
