import { AuthorizationDenied, type SelectedAction, SessionBlocked } from "@countersign/model"
import { type ControlledSession, isStopped, type Limits, limitsInForce } from "./Control.js"

/** Why a caller who is bound to this session may not run an action, or undefined. It never grants anything. */
export const restraintOf = (
  session: ControlledSession | undefined,
  action: Pick<SelectedAction, "tool" | "kind" | "package">
): SessionBlocked | AuthorizationDenied | undefined => {
  if (session && isStopped(session)) {
    return new SessionBlocked({
      message: `${action.tool} has not run: an operator has stopped your session. Do nothing more, and report this.`
    })
  }
  // A binding with a misspelt name would otherwise be beyond every correction.
  if (session?.state !== "active" && action.kind !== "read") {
    const why = session ? "is blocked until an operator rebinds or clears it" : "has not been opened"
    return new SessionBlocked({
      message: `${action.tool} has not run: your control session ${why}. Stop and report this.`
    })
  }
  const within = ({ packages }: Limits): boolean =>
    packages === null || (action.package !== null && packages.includes(action.package))
  if (session === undefined || limitsInForce(session).every(within)) return undefined
  const belongs = action.package === null ? "declares no package" : `belongs to the package ${action.package}`
  return new AuthorizationDenied({
    reason: "OutsideScope",
    message: `${action.tool} ${belongs}, and is outside the scope that your coordinator has set.`
  })
}
