import { DelegationQuery, DelegationService, scopes } from "@countersign/access"
import type { ActionDeclaration, Tool } from "@countersign/actions"
import { Approval, ApprovalQuery, ApprovalService } from "@countersign/approvals"
import { EntryQuery, LedgerStore } from "@countersign/ledger"
import { limits, maybe } from "@countersign/model"
import { Effect, Schema, Struct } from "effect"
import { staffTool, text } from "./StaffTool.js"
import { DelegationView, EntryView, pageOf } from "./Views.js"

/** Unrecorded, or paging through the ledger would lengthen it. A refused read is still recorded. */
const read = (targetType: string, verb: string): ActionDeclaration<never> => ({
  name: `action-ledger.${targetType}.${verb}`,
  targetType,
  kind: "read",
  ledger: "none"
})

const paging = {
  limit: maybe(Schema.Int.pipe(Schema.between(1, limits.pageRows))),
  cursor: maybe(text("The nextCursor of the page before."))
}

const entryQuery = {
  ...Struct.omit(EntryQuery.fields, "organizationId"),
  ...paging,
  from: maybe(text("At or after this time, such as 2026-01-31T09:30:00Z.")),
  to: maybe(text("Before this time."))
}

const scope = scopes.read

export const readingTools: ReadonlyArray<Tool<unknown, unknown, LedgerStore | ApprovalService | DelegationService>> = [
  staffTool({
    name: "list_action_ledger_entries",
    description: "Lists ledger entries, newest first: who did what to which target. Every filter given must match.",
    scope,
    action: read("entry", "list"),
    input: Schema.Struct(entryQuery),
    output: pageOf(EntryView),
    run: (query, { organizationId }) => Effect.flatMap(LedgerStore, ({ list }) => list({ ...query, organizationId }))
  }),
  staffTool({
    name: "get_action_ledger_entry",
    description: "Gets one ledger entry. It has references to the command's input and result, not their contents.",
    scope,
    action: read("entry", "get"),
    input: Schema.Struct({ id: text("The entry's id.") }),
    output: EntryView,
    run: ({ id }, { organizationId }) => Effect.flatMap(LedgerStore, ({ get }) => get(id, { organizationId }))
  }),
  staffTool({
    name: "get_action_target_timeline",
    description: "Lists what happened to exactly one target, newest first.",
    scope,
    action: read("entry", "timeline"),
    input: Schema.Struct({ ...entryQuery, targetType: text("Such as invoice."), targetId: text("The target's id.") }),
    output: pageOf(EntryView),
    run: (query, { organizationId }) =>
      Effect.flatMap(LedgerStore, ({ timeline }) => timeline({ ...query, organizationId }))
  }),
  staffTool({
    name: "list_action_approvals",
    description: "Lists approval requests, newest first. Those with the status pending wait for a decision.",
    scope,
    action: read("approval", "list"),
    input: Schema.Struct({ ...Struct.omit(ApprovalQuery.fields, "organizationId"), ...paging }),
    output: pageOf(Approval),
    run: (query, { organizationId }) =>
      Effect.flatMap(ApprovalService, ({ list }) => list({ ...query, organizationId }))
  }),
  staffTool({
    name: "get_action_approval",
    description: "Gets one approval request, with its status, policy and votes. The command's input is not included.",
    scope,
    action: read("approval", "get"),
    input: Schema.Struct({ id: text("The approvalId.") }),
    output: Approval,
    run: ({ id }, { organizationId }) => Effect.flatMap(ApprovalService, ({ get }) => get(id, { organizationId }))
  }),
  staffTool({
    name: "list_action_delegations",
    description: "Lists delegations, newest first: who lent which scopes to whom, and until when.",
    scope,
    action: read("delegation", "list"),
    input: Schema.Struct({ ...Struct.omit(DelegationQuery.fields, "organizationId"), ...paging }),
    output: pageOf(DelegationView),
    run: (query, { organizationId }) =>
      Effect.flatMap(DelegationService, ({ list }) => list({ ...query, organizationId }))
  }),
  staffTool({
    name: "get_action_delegation",
    description: "Gets one delegation. Its status is that of its whole chain, whose ids are in ancestorIds.",
    scope,
    action: read("delegation", "get"),
    input: Schema.Struct({ id: text("The delegation's id.") }),
    output: DelegationView,
    run: ({ id }, { organizationId }) => Effect.flatMap(DelegationService, ({ get }) => get(id, { organizationId }))
  })
]
