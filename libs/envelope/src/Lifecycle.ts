import { Either } from "effect"
import { maxInt64 } from "./Defaults.js"
import { type EnvelopeError, refuse } from "./Errors.js"
import { cloneScope, type Scope } from "./Scope.js"
import type { SessionKey, SessionState } from "./SessionState.js"
import { counter } from "./Settings.js"
import type { Step } from "./Stores.js"

type State = Readonly<SessionState>
export type Outcome<A> = Either.Either<Step<A>, EnvelopeError>

export interface SessionView extends SessionKey {
  readonly state: "active" | "blocked"
  readonly blockReason: string | null
  readonly leaseGeneration: bigint
  readonly lastSequence: bigint
  /** Empty until an envelope has been applied. */
  readonly lastAppliedId: string
  readonly scope: Scope | null
  readonly expectedIssuerSession: string | null
}

const viewOf = (state: State): SessionView => ({
  workerSession: state.workerSession,
  task: state.task,
  state: state.blockReason === null ? "active" : "blocked",
  blockReason: state.blockReason,
  leaseGeneration: state.leaseGeneration,
  lastSequence: state.lastSequence,
  lastAppliedId: state.lastAppliedId,
  scope: cloneScope(state.scope),
  expectedIssuerSession: state.expectedIssuerSession
})

export const open = (
  state: State | undefined,
  leaseGeneration: bigint,
  expectedIssuerSession: string | null
): Outcome<void> => {
  const result = undefined
  if (!state) return Either.right({ result, event: { _tag: "Opened", leaseGeneration, expectedIssuerSession } })
  if (state.leaseGeneration !== leaseGeneration) {
    const remedy = leaseGeneration > state.leaseGeneration ? " Rebind it first." : ""
    return refuse(
      "StaleGeneration",
      `The stored session is at lease generation ${state.leaseGeneration}, not ${leaseGeneration}.${remedy}`
    )
  }
  if (expectedIssuerSession === null || expectedIssuerSession === state.expectedIssuerSession) {
    return Either.right({ result })
  }
  return state.expectedIssuerSession === null
    ? Either.right({ result, event: { _tag: "Pinned", expectedIssuerSession } })
    : refuse("UnauthorizedIssuer", "The stored session expects another issuer session.")
}

export const inspect = (state: State): Outcome<SessionView> => Either.right({ result: viewOf(state) })

export const rebind = (state: State, generation: bigint | number): Outcome<SessionView> =>
  generation <= state.leaseGeneration
    ? refuse("StaleGeneration", `Rebinding needs a lease generation above ${state.leaseGeneration}.`)
    : Either.map(counter("MissingBinding", "leaseGeneration", generation, maxInt64), (leaseGeneration) => ({
        result: viewOf({ ...state, leaseGeneration, blockReason: null }),
        event: { _tag: "Rebound", leaseGeneration }
      }))

export const clearBlock = (state: State): Outcome<SessionView> =>
  state.blockReason === null
    ? inspect(state)
    : Either.right({ result: viewOf({ ...state, blockReason: null }), event: { _tag: "Cleared" } })
