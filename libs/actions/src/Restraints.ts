import { DelegationStore } from "@countersign/access"
import type { AuthorizationDenied, Caller, SelectedAction, SessionBlocked, Unavailable } from "@countersign/model"
import { restraintOf, SessionReader } from "@countersign/sessions"
import { Effect } from "effect"

type Restrained = AuthorizationDenied | SessionBlocked | Unavailable
type Restraint = (action: SelectedAction) => ReturnType<typeof restraintOf>
type Spend = Effect.Effect.Success<ReturnType<DelegationStore["spend"]>>

/** What can be taken from a caller while it is at work, and so is read afresh each time. */
export class Restraints extends Effect.Service<Restraints>()("countersign/Restraints", {
  effect: Effect.map(Effect.all([SessionReader, DelegationStore]), ([sessions, delegations]) => {
    const on = (caller: Caller): Effect.Effect<Restraint, Unavailable> =>
      caller.session === null
        ? Effect.succeed(() => undefined)
        : Effect.map(
            sessions.load(caller.actor.organizationId, caller.session),
            ({ state }): Restraint =>
              (action) =>
                restraintOf(state, action)
          )

    const session = (caller: Caller, action: SelectedAction): Effect.Effect<void, Restrained> =>
      Effect.flatMap(on(caller), (restraint): Effect.Effect<void, Restrained> => restraint(action) ?? Effect.void)

    return {
      on,
      session,
      /** The last look before a command starts. It gives the change that spends the caller's budgets. */
      start: (caller: Caller, action: SelectedAction): Effect.Effect<Spend, Restrained> =>
        Effect.zipRight(session(caller, action), delegations.spend(caller))
    }
  })
}) {}
