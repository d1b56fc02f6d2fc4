import { Effect } from "effect"
import { refuse } from "./Errors.js"
import { clearBlock, inspect, type Outcome, rebind, type SessionView } from "./Lifecycle.js"
import type { SessionKey, SessionState } from "./SessionState.js"
import { sessionKey } from "./Settings.js"
import { SessionStore, type StoreError } from "./Stores.js"

type Operation = Effect.Effect<SessionView, StoreError, SessionStore>

const operate = (key: SessionKey, rule: (state: Readonly<SessionState>) => Outcome<SessionView>): Operation =>
  Effect.gen(function* () {
    const store = yield* SessionStore
    return yield* store.transact(yield* sessionKey(key), (state) =>
      state ? rule(state) : refuse("MissingBinding", "No session has been opened for this worker session and task.")
    )
  })

/** Needs no secret. Like the two below, it fails with `MissingBinding` for a session that was never opened. */
export const inspectSession = (key: SessionKey): Operation => operate(key, inspect)

/** Moves a session to a greater lease generation, and unblocks it. */
export const rebindSession = (key: SessionKey, generation: bigint | number): Operation =>
  operate(key, (state) => rebind(state, generation))

/** Unblocks a session at its present generation. */
export const clearSessionBlock = (key: SessionKey): Operation => operate(key, clearBlock)
