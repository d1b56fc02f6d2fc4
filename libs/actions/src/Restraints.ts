import { DelegationStore } from "@countersign/access"
import type { AuthorizationDenied, Caller, SelectedAction, SessionBlocked, Unavailable } from "@countersign/model"
import { restraintOf, SessionReader } from "@countersign/sessions"
import { Effect } from "effect"

type Restrained = AuthorizationDenied | SessionBlocked | Unavailable

/** What can be taken from a caller while it is at work, and so is read afresh each time. */
export class Restraints extends Effect.Service<Restraints>()("countersign/Restraints", {
  effect: Effect.map(Effect.all([SessionReader, DelegationStore]), ([sessions, delegations]) => {
    const session = (caller: Caller, action: SelectedAction): Effect.Effect<void, Restrained> =>
      caller.session === null
        ? Effect.void
        : Effect.flatMap(
            sessions.load(caller.actor.organizationId, caller.session),
            ({ state }): Effect.Effect<void, Restrained> => restraintOf(state, action) ?? Effect.void
          )

    return {
      session,
      /** The last look before a command starts. It gives the change that spends the caller's budgets. */
      start: (caller: Caller, action: SelectedAction): Effect.Effect<Spend, Restrained> =>
        Effect.zipRight(session(caller, action), delegations.spend(caller))
    }
  })
}) {}

type Spend = Effect.Effect.Success<ReturnType<DelegationStore["spend"]>>
