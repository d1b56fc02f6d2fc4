import { DelegationService } from "@countersign/access"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers, seconds } from "./Handler.js"

export const delegations: Handlers<"delegations", DelegationService> = HttpApiBuilder.group(
  api,
  "delegations",
  (handlers) =>
    Effect.map(DelegationService, (service) =>
      handlers
        .handle("grant", ({ payload: { lifetimeSeconds, ...asked } }) =>
          asCaller(({ context }) => service.grant(context, { ...asked, lifetime: seconds(lifetimeSeconds) }))
        )
        .handle("list", ({ urlParams }) =>
          asCaller(({ organizationId }) => service.list({ ...urlParams, organizationId }))
        )
        .handle("get", ({ path }) => asCaller(({ organizationId }) => service.get(path.id, { organizationId })))
        .handle("revoke", ({ path, payload }) =>
          asCaller(({ context }) => service.revoke(context, { ...payload, delegationId: path.id }))
        )
    )
)
