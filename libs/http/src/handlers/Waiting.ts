import { Authentication } from "@countersign/access"
import type { CallError, Control } from "@countersign/actions"
import { ApprovalService } from "@countersign/approvals"
import type { RequestContext } from "@countersign/model"
import { callAndWait } from "@countersign/tools"
import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import { type Duration, Effect } from "effect"
import type { Problem } from "../api/Problem.js"
import type { CurrentCaller } from "../api/Route.js"
import { Drain } from "../Drain.js"
import { asCaller } from "./Handler.js"

export type WaitingServices = ApprovalService | Authentication | Drain

type WaitingCall = <A>(
  request: HttpServerRequest,
  waitSeconds: number | null | undefined,
  call: (context: RequestContext, approved?: Control) => Effect.Effect<A, CallError>
) => Effect.Effect<A, Problem, CurrentCaller>

/** Makes a request's call, which waits if it is held: for its `waitSeconds`, or else for the server's `approvalWait`. */
export const waitingCall = (
  approvalWait: Duration.DurationInput | undefined
): Effect.Effect<WaitingCall, never, WaitingServices> =>
  Effect.map(
    Effect.all([ApprovalService, Authentication, Drain]),
    ([approvals, authentication, drain]): WaitingCall =>
      (request, waitSeconds, call) =>
        asCaller(({ context }) =>
          callAndWait(approvals, context, call, {
            wait: typeof waitSeconds === "number" ? waitSeconds * 1000 : approvalWait,
            recheck: Effect.suspend(() => authentication.authenticate(request.headers)),
            until: drain.begun
          })
        )
  )
