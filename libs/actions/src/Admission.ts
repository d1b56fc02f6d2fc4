import {
  ActionPolicyRequired,
  type Draft,
  type InvalidInput,
  type RequestContext,
  type RulesRecord,
  type Unavailable
} from "@countersign/model"
import { Effect, Either } from "effect"
import type { Call } from "./Call.js"
import type { Countdown } from "./Deadline.js"
import type { Authority } from "./Load.js"
import type { OutputCodec } from "./Tool.js"

declare const brand: unique symbol

/** Proof that the gate admitted a call. It holds nothing itself, so a copy or a look-alike admits nothing. */
export interface Admission {
  readonly [brand]: true
}

/** What this process knows of a call while its handler runs. */
export interface RunningCall {
  readonly context: RequestContext
  readonly call: Call
  /** As it was when the call came in. */
  readonly authority: Authority
  /** Fails if the tool's schema makes a value of the input anew on every call, so that no repeat would be this one. */
  readonly checkRepeatable: Effect.Effect<void, InvalidInput>
  readonly output: OutputCodec
  readonly deadline: Countdown
  /** What the rules came to, once the call has been decided. */
  rules?: RulesRecord | undefined
  /** Set when the call was turned back because its approver saw the same input in this other text. */
  approvedInput?: string | undefined
  /** For a database effect, its claim, which may since have been rolled back. */
  claim?: Draft
  /** For a database effect, how its command ended. */
  result?: { readonly entryId: string; readonly replayed: boolean }
  /** For a database effect, set when its COMMIT got no answer. */
  doubt?: Unavailable
}

const running = new WeakMap<Admission, RunningCall>()

/** The admission is good until `handler` ends. */
export const withAdmission = <A, E>(
  call: RunningCall,
  handler: (admitted: Admission) => Effect.Effect<A, E>
): Effect.Effect<A, E> =>
  Effect.suspend(() => {
    const admitted = Object.freeze({}) as Admission
    running.set(admitted, call)
    return Effect.ensuring(
      handler(admitted),
      Effect.sync(() => running.delete(admitted))
    )
  })

export const runningCall = (admitted: Admission): Either.Either<RunningCall, ActionPolicyRequired> =>
  Either.fromNullable(
    running.get(admitted),
    () =>
      new ActionPolicyRequired({
        reason: "NotAdmitted",
        message: "An executor needs the `admitted` value of a tool call that is still running."
      })
  )

/** What allowed a command to run. */
export interface Causation {
  /** The claim's entry, for the `causationActionId` of further entries. */
  readonly entryId: string
  /** Null when the policy asked for none. */
  readonly approvalId: string | null
}
