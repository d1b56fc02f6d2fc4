import { type Delegation, DelegationQuery, DelegationService, GrantInput } from "@countersign/access"
import { Identifier } from "@countersign/model"
import { Effect, Struct } from "effect"
import { type Group, ledgerCommand } from "../Commands.js"
import {
  commentFlag,
  durationFlag,
  filterFlags,
  flag,
  pageFlags,
  principalFlag,
  required,
  scopesFlag
} from "../Flags.js"
import { fields, paged, section, table } from "../Layout.js"
import { operatorContext } from "../Operator.js"
import { argument } from "../Parameters.js"
import { delegationTable } from "../Views.js"

const delegationId = argument("ID", "The id of the delegation.")

const grant = ledgerCommand({
  name: "grant",
  summary: "Lend a principal some of the authority of --as.",
  parameters: {
    to: required(principalFlag("to", "Who may act under it. Required.")),
    scopes: scopesFlag("What it lends. None by default."),
    lifetime: durationFlag("lifetime", "Such as 30m or 7d. The default is 24h, or what the parent has left."),
    budget: flag("budget", "N", "How many calls may run under it.", GrantInput.fields.budget.from, Number),
    source: flag("source", "TEXT", "Where the grant came from. The default is direct.", GrantInput.fields.source.from),
    under: flag("under", "ID", "Make it a child of this delegation, which --as must hold.", Identifier)
  },
  details: "The grantor is trusted to hold the scopes. With --under, that delegation has to hold them.",
  run: ({ under, scopes = [], ...asked }, common) =>
    Effect.gen(function* () {
      const context = { ...(yield* operatorContext(common)), scopes, delegationId: under }
      const delegation = yield* (yield* DelegationService).grant(context, { ...asked, scopes })
      return { json: delegation, text: table(delegationTable, [delegation]) }
    })
})

const revoke = ledgerCommand({
  name: "revoke",
  summary: "Stop a delegation and all of its descendants.",
  parameters: { delegationId, comment: commentFlag },
  run: (input, common) =>
    Effect.gen(function* () {
      const delegation = yield* (yield* DelegationService).revoke(yield* operatorContext(common), input)
      return { json: delegation, text: `Revoked ${delegation.id}.` }
    })
})

const show = ledgerCommand({
  name: "show",
  summary: "Show a delegation, and those above it.",
  parameters: { delegationId },
  run: ({ delegationId }, { organizationId }) =>
    Effect.gen(function* () {
      const chain = yield* (yield* DelegationService).chain(delegationId, { organizationId })
      const delegation = chain.at(-1) as Delegation
      const ancestors = chain.slice(0, -1)
      return {
        json: { ...delegation, ancestors },
        text:
          fields(Struct.omit(delegation, "ancestorIds")) +
          section("Above it, from the root down", table(delegationTable, ancestors))
      }
    })
})

const list = ledgerCommand({
  name: "list",
  summary: "List delegations, newest first.",
  parameters: {
    ...pageFlags,
    ...filterFlags(Struct.omit(DelegationQuery.fields, "organizationId", "limit", "cursor", "order", "text")),
    text: flag("text", "TEXT", "Words that are part of its id, a principal, a scope or its source.", Identifier)
  },
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(DelegationService, (service) => service.list({ ...query, organizationId })),
      paged("delegations", delegationTable)
    )
})

export const delegations: Group = {
  name: "delegations",
  summary: "Lend authority, and take it back.",
  commands: [grant, revoke, show, list]
}
