import {
  AuthorizationDenied,
  type Caller,
  canonicalJson,
  type Principal,
  principalOf,
  samePrincipal,
  type SelectedAction,
  type Timestamp
} from "@countersign/model"
import { Either } from "effect"
import { type Approval, asOf, type Event, isOpen } from "./Approval.js"

export interface Decide {
  readonly _tag: "Approve" | "Deny" | "Reopen"
  readonly by: Caller
  readonly comment: string | null
  /** The action as its deployment now selects it, if it still does. */
  readonly selected: SelectedAction | undefined
}

export type Command =
  | Decide
  | { readonly _tag: "Cancel"; readonly by: Caller; readonly comment: string | null }
  | { readonly _tag: "Expire" }

type Decision = Either.Either<ReadonlyArray<Event>, AuthorizationDenied>

const refuse = (reason: AuthorizationDenied["reason"], message: string): Decision =>
  Either.left(new AuthorizationDenied({ reason, message }))

export const requesterOf = (approval: Approval): Principal => ({
  type: approval.requestedByPrincipalType,
  id: approval.requestedByPrincipalId
})

const stillSelected = (approval: Approval, action: SelectedAction | undefined): boolean =>
  action !== undefined &&
  action.capabilityId === approval.capabilityId &&
  action.capabilityVersion === approval.capabilityVersion &&
  canonicalJson(action.policy) === canonicalJson(approval.policy)

const ineligible = (approval: Approval, { actor }: Caller): Decision | undefined => {
  const decider = principalOf(actor)
  if (samePrincipal(decider, requesterOf(approval))) {
    return refuse("OwnRequest", "No one may decide their own request. Another person has to.")
  }
  if (decider.type !== "user")
    return refuse("NotAUser", `Only a person may decide, and the caller is of type ${decider.type}.`)
  if (approval.assignee !== null && approval.assignee !== decider.id) {
    return refuse("AssignedToAnother", `The request is assigned to user:${approval.assignee}.`)
  }
  return undefined
}

const closed = (approval: Approval): Decision => {
  if (approval.status === "expired") return refuse("ApprovalExpired", `The request expired at ${approval.expiresAt}.`)
  if (approval.status === "cancelled") return refuse("ApprovalCancelled", "The request was cancelled.")
  if (approval.status === "superseded") return refuse("ApprovalSuperseded", "A newer request has replaced this one.")
  const used = approval.usedAt === null ? "" : ", and its command has run"
  return refuse(
    "AlreadyDecided",
    `The request was already ${approval.status} by user:${approval.decidedByPrincipalId}${used}.`
  )
}

const judge = (approval: Approval, command: Decide, at: Timestamp): Decision => {
  const by = command.by.actor.principalId
  const facts = { at, by, comment: command.comment }
  if (command._tag === "Reopen") {
    if (approval.status !== "denied")
      return refuse("NotDenied", `Only a denial can be lifted; this is ${approval.status}.`)
    return Either.right(approval.reopened ? [] : [{ _tag: "Reopened", ...facts }])
  }
  const [_tag, status] =
    command._tag === "Approve" ? (["Approved", "approved"] as const) : (["Denied", "denied"] as const)
  if (approval.status === status && approval.decidedByPrincipalId === by) return Either.right([])
  if (approval.status !== "pending") return closed(approval)
  if (!stillSelected(approval, command.selected)) {
    return refuse(
      "NoLongerSelected",
      `Deployment ${approval.deployment} no longer selects ${approval.actionName} with this capability and policy. ` +
        "The requester has to ask again."
    )
  }
  return Either.right([{ _tag, ...facts }])
}

/** The rules for changing a request. Repeating what one has already done records nothing. */
export const decide = (recorded: Approval, command: Command, now: Timestamp): Decision => {
  const approval = asOf(recorded, now)
  switch (command._tag) {
    case "Expire":
      return Either.right(approval.status === recorded.status ? [] : [{ _tag: "Expired" }])
    case "Cancel": {
      const canceller = principalOf(command.by.actor)
      if (canceller.type !== "user" && !samePrincipal(canceller, requesterOf(approval))) {
        return refuse("NotRequester", "Only the requester or a person may cancel a request.")
      }
      if (approval.status === "cancelled") return Either.right([])
      return isOpen(approval) ? Either.right([{ _tag: "Cancelled", comment: command.comment }]) : closed(approval)
    }
    default:
      return ineligible(approval, command.by) ?? judge(approval, command, now)
  }
}
