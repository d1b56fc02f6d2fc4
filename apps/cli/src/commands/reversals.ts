import { scopes } from "@countersign/access"
import { type Reversal, ReversalOutcome, ReversalService } from "@countersign/commands"
import { LedgerStore } from "@countersign/ledger"
import { Effect } from "effect"
import { type Group, ledgerCommand } from "../Commands.js"
import { commentFlag, flag, required } from "../Flags.js"
import { fields, table } from "../Layout.js"
import { confirm, operatorContext, yesFlag } from "../Operator.js"
import type { Result } from "../Output.js"
import { argument } from "../Parameters.js"
import { entryTable } from "../Views.js"

const entryId = argument("ID", "The id of the entry in which the action succeeded.")

const display = (reversal: Reversal | null): Result => ({
  json: reversal,
  text:
    reversal === null
      ? "No reversal is recorded."
      : fields({
          Entry: reversal.id,
          Reversal: reversal.outcome,
          "Recorded in": reversal.reversedByActionId,
          "Attested by": reversal.attestedBy ?? "no provider",
          "Failed attempts": reversal.failures
        })
})

const record = ledgerCommand({
  name: "record",
  summary: "Record the outcome of a reversal that you have already run. It reverses nothing.",
  parameters: {
    entryId,
    outcome: required(flag("outcome", "full|partial|failed", "Required. Nothing can follow full.", ReversalOutcome)),
    comment: commentFlag,
    yes: yesFlag
  },
  run: ({ yes, ...input }, common) =>
    Effect.gen(function* () {
      const context = { ...(yield* operatorContext(common)), scopes: [scopes.operate] }
      if (!yes) {
        const original = yield* (yield* LedgerStore).get(input.entryId, { organizationId: common.organizationId })
        yield* confirm(table(entryTable, [original]), `Record a ${input.outcome} reversal of this action?`)
      }
      return display(yield* (yield* ReversalService).record(context, input))
    })
})

const show = ledgerCommand({
  name: "show",
  summary: "Show how far an action has been reversed.",
  parameters: { entryId },
  run: ({ entryId }, { organizationId }) =>
    Effect.map(
      Effect.flatMap(ReversalService, (service) => service.get(entryId, { organizationId })),
      display
    )
})

export const reversals: Group = {
  name: "reversals",
  summary: "Record and see what was undone.",
  commands: [record, show]
}
