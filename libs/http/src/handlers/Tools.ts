import { Authentication } from "@countersign/access"
import { ApprovalService } from "@countersign/approvals"
import { callAndWait, ServedTools } from "@countersign/tools"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { type Duration, Effect } from "effect"
import { api } from "../api/Api.js"
import { Drain } from "../Drain.js"
import { asCaller, type Handlers, keyOf } from "./Handler.js"

export const tools = (
  approvalWait: Duration.DurationInput | undefined
): Handlers<"tools", ServedTools | ApprovalService | Authentication | Drain> =>
  HttpApiBuilder.group(api, "tools", (handlers) =>
    Effect.map(
      Effect.all([ServedTools, ApprovalService, Authentication, Drain]),
      ([source, approvals, authentication, drain]) =>
        handlers
          .handle("list", () => asCaller(({ context }) => Effect.all({ data: source.list(context) })))
          .handle("call", ({ path, headers, request, payload: { input = {}, waitSeconds, ...control } }) =>
            asCaller(({ context }) =>
              callAndWait(
                source,
                approvals,
                context,
                path.name,
                input,
                { ...control, idempotencyKey: keyOf(headers) },
                {
                  wait: typeof waitSeconds === "number" ? waitSeconds * 1000 : approvalWait,
                  recheck: Effect.suspend(() => authentication.authenticate(request.headers)),
                  until: drain.begun
                }
              )
            )
          )
    )
  )
