import { ApprovalService, StandingQuery } from "@countersign/approvals"
import { Effect, Struct } from "effect"
import { type Leaf, ledgerCommand } from "../Commands.js"
import { commentFlag, filterFlags, pageFlags } from "../Flags.js"
import { paged } from "../Layout.js"
import { operatorContext } from "../Operator.js"
import { argument } from "../Parameters.js"
import { standingTable } from "../Views.js"

export const standing: Leaf = ledgerCommand({
  name: "standing",
  summary: "List standing approvals, newest first.",
  parameters: {
    ...pageFlags,
    ...filterFlags(Struct.omit(StandingQuery.fields, "organizationId", "limit", "cursor", "order"))
  },
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(ApprovalService, (service) => service.listStanding({ ...query, organizationId })),
      paged("standing approvals", standingTable)
    )
})

export const revoke: Leaf = ledgerCommand({
  name: "revoke",
  summary: "End a standing approval.",
  parameters: { standingId: argument("ID", "The id of the standing approval."), comment: commentFlag },
  run: (input, common) =>
    Effect.gen(function* () {
      const ended = yield* (yield* ApprovalService).revokeStanding(yield* operatorContext(common), input)
      const text = ended.status === "revoked" ? `Revoked ${ended.id}.` : `${ended.id} was already ${ended.status}.`
      return { json: ended, text }
    })
})
