import { DelegationService, isOnChain, scopes } from "@countersign/access"
import { Callers } from "@countersign/ledger"
import { AuthorizationDenied } from "@countersign/model"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { lacks } from "../Authorization.js"
import { asCaller, type Handlers, seconds } from "./Handler.js"

export const delegations: Handlers<"delegations", DelegationService | Callers> = HttpApiBuilder.group(
  api,
  "delegations",
  (handlers) =>
    Effect.map(Effect.all([DelegationService, Callers]), ([service, callers]) =>
      handlers
        .handle("grant", ({ payload: { lifetimeSeconds, ...asked } }) =>
          asCaller(({ context }) => service.grant(context, { ...asked, lifetime: seconds(lifetimeSeconds) }))
        )
        .handle("list", ({ urlParams }) =>
          asCaller(({ organizationId }) => service.list({ ...urlParams, organizationId }))
        )
        .handle("get", ({ path }) => asCaller(({ organizationId }) => service.get(path.id, { organizationId })))
        .handle("revoke", ({ path, payload }) =>
          asCaller(({ context, organizationId }) =>
            Effect.gen(function* () {
              // The service lets any person revoke, but over the network a person may be a customer.
              const caller = yield* callers.admit(context)
              if (
                lacks(caller, [scopes.operate]) &&
                !isOnChain(caller, yield* service.chain(path.id, { organizationId }))
              ) {
                const message = `Only a principal on its chain, or staff with the scope ${scopes.operate}, may revoke it.`
                return yield* new AuthorizationDenied({ reason: "NotOnChain", message })
              }
              return yield* service.revoke(context, { ...payload, delegationId: path.id })
            })
          )
        )
    )
)
