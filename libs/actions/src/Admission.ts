import { ActionPolicyRequired, type RequestContext } from "@countersign/model"
import { Either } from "effect"
import type { Invocation } from "./Invocation.js"
import type { OutputCodec } from "./Tool.js"

declare const brand: unique symbol

/** Proof that the registry admitted a call. It holds nothing itself, so a copy or a look-alike admits nothing. */
export interface Admission {
  readonly [brand]: true
}

export interface Ticket {
  readonly context: RequestContext
  readonly invocation: Invocation
  readonly output: OutputCodec
  /** Set by the executor that applied the action's policy. */
  outcome?: { readonly entryId: string; readonly replayed: boolean }
}

const tickets = new WeakMap<Admission, Ticket>()

export const issue = (ticket: Ticket): Admission => {
  const admission = Object.freeze({}) as Admission
  tickets.set(admission, ticket)
  return admission
}

export const revoke = (admission: Admission): void => {
  tickets.delete(admission)
}

export const redeem = (admission: Admission): Either.Either<Ticket, ActionPolicyRequired> =>
  Either.fromNullable(
    tickets.get(admission),
    () =>
      new ActionPolicyRequired({
        reason: "NotAdmitted",
        message: "An executor needs the `admitted` value of a tool call that is still running."
      })
  )

/** What allowed a command to run. */
export interface Causation {
  /** The preflight entry, for the `causationActionId` of further entries. */
  readonly entryId: string
  /** Null when the policy asked for none. */
  readonly approvalId: string | null
}
