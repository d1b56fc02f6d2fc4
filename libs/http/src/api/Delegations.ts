import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Authorization, input, route } from "./Route.js"
import {
  ById,
  filter,
  maybe,
  maybeText,
  Page,
  pageParams,
  Principal,
  PrincipalType,
  Text,
  Time,
  whole
} from "./Shared.js"

export const DelegationStatus = Schema.Literal("active", "revoked", "expired", "exhausted")

export const Delegation = Schema.Struct({
  id: Text,
  status: DelegationStatus,
  organizationId: Text,
  rootPrincipalType: PrincipalType,
  rootPrincipalId: Text,
  parentPrincipalType: PrincipalType,
  parentPrincipalId: Text,
  childPrincipalType: PrincipalType,
  childPrincipalId: Text,
  ancestorIds: Schema.Array(Text),
  source: Text,
  scopes: Schema.Array(Text),
  budget: Schema.NullOr(Schema.Int),
  used: Schema.Int,
  usesLeft: Schema.NullOr(Schema.Int).annotations({ description: "The least that any budget on its chain has left" }),
  grantedActionId: Text,
  grantedAt: Time,
  expiresAt: Time,
  revokedAt: Schema.NullOr(Time)
}).annotations({ identifier: "Delegation" })
export type Delegation = typeof Delegation.Type

const type = Schema.optional(PrincipalType)

export const delegations = HttpApiGroup.make("delegations")
  .add(
    route("grant", "POST", "/delegations", {
      access: "delegations.grant",
      summary: "Lend some of the caller's authority",
      repeats: true
    })
      .setPayload(
        input({
          to: Principal,
          scopes: Schema.Array(Text),
          lifetimeSeconds: maybe(whole(1, 366 * 24 * 60 * 60)),
          budget: maybe(Schema.Int),
          source: maybeText
        })
      )
      .addSuccess(Delegation, { status: 201 })
  )
  .add(
    route("list", "GET", "/delegations", { access: "delegations.list", summary: "List delegations" })
      .setUrlParams(
        input({
          status: Schema.optional(DelegationStatus),
          rootPrincipalType: type,
          rootPrincipalId: filter,
          parentPrincipalType: type,
          parentPrincipalId: filter,
          childPrincipalType: type,
          childPrincipalId: filter,
          source: filter,
          text: filter,
          ...pageParams
        })
      )
      .addSuccess(Page(Delegation))
  )
  .add(
    route("get", "GET", "/delegations/:id", { access: "delegations.get", summary: "Get a delegation" })
      .setPath(ById)
      .addSuccess(Delegation)
  )
  .add(
    route("revoke", "POST", "/delegations/:id/revoke", {
      access: "delegations.revoke",
      summary: "Stop a delegation and its descendants"
    })
      .setPath(ById)
      .setPayload(input({ comment: maybeText }))
      .addSuccess(Delegation)
  )
  .middleware(Authorization)
