import { type ActionKey, Deployments } from "@countersign/access"
import { OutcomeService, ResolveInput, type UnresolvedAction } from "@countersign/actions"
import { withdrawAction } from "@countersign/approvals"
import { LedgerStore } from "@countersign/ledger"
import { defaultDeployment, Identifier, type SelectedAction } from "@countersign/model"
import { Effect, Struct } from "effect"
import { type Group, ledgerCommand } from "../Commands.js"
import { commentFlag, flag, pageFlags, required } from "../Flags.js"
import { paged, type Table, table } from "../Layout.js"
import { confirm, operatorContext, yesFlag } from "../Operator.js"
import { argument } from "../Parameters.js"
import { entryTable } from "../Views.js"

const claimTable = Struct.omit(entryTable, "STATUS", "SUMMARY")

const unresolved = ledgerCommand({
  name: "unresolved",
  summary: "List outside effects whose outcome is unknown.",
  parameters: pageFlags,
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(OutcomeService, (outcomes) => outcomes.unresolved({ ...query, organizationId })),
      paged<UnresolvedAction>("unresolved actions", { ...claimTable, DEADLINE: ({ deadline }) => deadline })
    )
})

const findings = {
  happened: "happened, so it will not run again",
  did_not_happen: "did not happen, so it may run again"
}

const resolve = ledgerCommand({
  name: "resolve",
  summary: "Record what really happened to an outside effect that is unknown or failed. It is final.",
  parameters: {
    entryId: argument(
      "ID",
      "A claim that `actions unresolved` lists, or the claim or the failure of a failed command."
    ),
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
        const named = yield* (yield* LedgerStore).get(input.entryId, { organizationId: common.organizationId })
        yield* confirm(table(claimTable, [named]), `Record that ${finding}?`)
      }
      const entry = yield* (yield* OutcomeService).resolve(context, { ...input, confirmed: true })
      return { json: entry, text: `Entry ${entry.id} records that ${finding}.` }
    })
})

const keyTable: Table<ActionKey> = {
  DEPLOYMENT: ({ deployment }) => deployment,
  ACTION: ({ name }) => name,
  VERSION: ({ version }) => version
}

const list = ledgerCommand({
  name: "list",
  summary: "List the actions that deployments have published.",
  parameters: { deployment: flag("deployment", "NAME", "Only those of this deployment.", Identifier) },
  run: ({ deployment }) =>
    Effect.map(
      Effect.flatMap(Deployments, (deployments) => deployments.list(deployment)),
      (data) =>
        paged<SelectedAction>("published actions", {
          ...keyTable,
          TOOL: ({ tool }) => tool,
          APPROVAL: ({ approval }) => approval
        })({ data, nextCursor: null })
    )
})

const withdraw = ledgerCommand({
  name: "withdraw",
  summary: "Withdraw a published action, and supersede its open requests.",
  details: "Take its tool out of the code first: a process that still has it publishes it again when it starts.",
  parameters: {
    name: argument("NAME", "The action's name, as `actions list` shows it."),
    deployment: flag("deployment", "NAME", "By default, the one of processes that have no name.", Identifier),
    version: flag("action-version", "VERSION", "The default is v1.", Identifier),
    comment: commentFlag,
    yes: yesFlag
  },
  run: ({ name, deployment = defaultDeployment, version = "v1", comment, yes }, common) =>
    Effect.gen(function* () {
      const context = yield* operatorContext(common)
      const key = { deployment, name, version }
      if (!yes) yield* confirm(table(keyTable, [key]), "Withdraw it, and supersede its open requests for good?")
      const action = yield* withdrawAction(context, { ...key, comment })
      return { json: action, text: `${name} ${version} is withdrawn from deployment ${deployment}.` }
    })
})

export const actions: Group = {
  name: "actions",
  summary: "List and withdraw published actions, and settle those whose outcome is unknown.",
  commands: [list, withdraw, unresolved, resolve]
}
