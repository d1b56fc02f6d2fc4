import { ApprovalService } from "@countersign/approvals"
import { Approval, type DecisionName, decisionNames } from "@countersign/model/shapes"
import { ServedTools } from "@countersign/tools"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect, Schema } from "effect"
import { api } from "../api/Api.js"
import { Drain } from "../Drain.js"
import { asCaller, type Handlers, seconds, type Without } from "./Handler.js"

const decodeApproval = Schema.decodeUnknownSync(Approval)

export const approvals: Handlers<"approvals", ApprovalService | ServedTools | Drain> = HttpApiBuilder.group(
  api,
  "approvals",
  (handlers) =>
    Effect.map(Effect.all([ApprovalService, ServedTools, Drain]), ([service, tools, drain]) =>
      decisionNames
        .reduce(
          (rest, name) =>
            rest.handle(name, ({ path, payload }) =>
              asCaller(({ context }) => service[name](context, { ...payload, approvalId: path.id }))
            ) as unknown as typeof handlers,
          handlers
        )
        // The type cannot follow a loop, so it is told here that each decision has its handler.
        .pipe((rest) => rest as unknown as Without<typeof rest, DecisionName>)
        // The staff tool checks the input and derives the target, which the service would take on trust.
        .handle("request", ({ payload: { reasonCode, ...request } }) =>
          asCaller(({ context }) =>
            Effect.map(tools.call(context, "request_action_approval", request, { reasonCode }), ({ value }) =>
              decodeApproval(value)
            )
          )
        )
        .handle("list", ({ urlParams }) =>
          asCaller(({ organizationId }) => service.list({ ...urlParams, organizationId }))
        )
        .handle("get", ({ path }) => asCaller(({ context }) => service.getAs(context, path.id)))
        .handle("wait", ({ path, urlParams }) =>
          asCaller(({ context, organizationId }) =>
            Effect.zipRight(
              service.getAs(context, path.id),
              Effect.raceFirst(
                service.wait(path.id, { organizationId, timeout: seconds(urlParams.waitSeconds) ?? "30 seconds" }),
                Effect.zipRight(drain.begun, service.get(path.id, { organizationId }))
              )
            )
          )
        )
        .handle("review", ({ path, payload }) =>
          asCaller(({ context }) => service.review(context, { ...payload, approvalId: path.id }))
        )
        .handle("cancel", ({ path, payload }) =>
          asCaller(({ context }) => service.cancel(context, { ...payload, approvalId: path.id }))
        )
    )
)
