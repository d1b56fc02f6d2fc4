import { OutcomeService, ResolveInput, type UnresolvedAction } from "@countersign/actions"
import { LedgerStore } from "@countersign/ledger"
import { Effect, Struct } from "effect"
import { type Group, ledgerCommand } from "../Commands.js"
import { flag, pageFlags, required } from "../Flags.js"
import { paged, table } from "../Layout.js"
import { confirm, operatorContext, yesFlag } from "../Operator.js"
import { argument } from "../Parameters.js"
import { entryTable } from "../Views.js"

const preflightTable = Struct.omit(entryTable, "STATUS", "SUMMARY")

const unresolved = ledgerCommand({
  name: "unresolved",
  summary: "List outside effects that passed their deadline without an outcome.",
  parameters: pageFlags,
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(OutcomeService, (outcomes) => outcomes.unresolved({ ...query, organizationId })),
      paged<UnresolvedAction>("unresolved actions", { ...preflightTable, DEADLINE: ({ deadline }) => deadline })
    )
})

const findings = {
  happened: "happened, so it will not run again",
  did_not_happen: "did not happen, so it may run again"
}

const resolve = ledgerCommand({
  name: "resolve",
  summary: "Record what really happened. It is final.",
  parameters: {
    entryId: argument("ID", "The id that `actions unresolved` lists."),
    outcome: required(
      flag(
        "outcome",
        "happened|did-not-happen",
        "Required. Only the second permits a retry.",
        ResolveInput.fields.outcome
      )
    ),
    reason: required(
      flag("reason", "TEXT", "Required: how you know. It is kept in the ledger for good.", ResolveInput.fields.reason)
    ),
    yes: yesFlag
  },
  run: ({ yes, ...input }, common) =>
    Effect.gen(function* () {
      const context = yield* operatorContext(common)
      const finding = `the action ${findings[input.outcome]}`
      if (!yes) {
        const preflight = yield* (yield* LedgerStore).get(input.entryId, { organizationId: common.organizationId })
        yield* confirm(table(preflightTable, [preflight]), `Record that ${finding}?`)
      }
      const entry = yield* (yield* OutcomeService).resolve(context, { ...input, confirmed: true })
      return { json: entry, text: `Entry ${entry.id} records that ${finding}.` }
    })
})

export const actions: Group = {
  name: "actions",
  summary: "Settle the actions whose outcome is unknown.",
  commands: [unresolved, resolve]
}
