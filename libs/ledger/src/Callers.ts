import type { AuthorizationDenied, Caller, InvalidInput, RequestContext, Unavailable } from "@countersign/model"
import { Context, type Effect } from "effect"

/** How every service turns a request context into a caller, with any delegation that it claims checked. */
export class Callers extends Context.Tag("countersign/Callers")<
  Callers,
  {
    readonly admit: (context: RequestContext) => Effect.Effect<Caller, AuthorizationDenied | InvalidInput | Unavailable>
  }
>() {}
