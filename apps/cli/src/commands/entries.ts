import { LedgerStore } from "@countersign/ledger"
import { type Entry, formatPrincipal, principalOf } from "@countersign/model"
import { Effect, Struct } from "effect"
import { argument, type Group, type Leaf, ledgerCommand } from "../Commands.js"
import { entryFilterFlags, pageFlags } from "../Flags.js"
import { fields, paged, type Table } from "../Layout.js"

const entryTable = {
  TIME: (entry) => entry.occurredAt,
  ID: (entry) => entry.id,
  ACTION: (entry) => entry.actionName,
  STATUS: (entry) => entry.status,
  PRINCIPAL: (entry) => formatPrincipal(principalOf(entry)),
  TARGET: (entry) => `${entry.targetType}:${entry.targetId}`,
  SUMMARY: (entry) => entry.summary ?? ""
} satisfies Table<Entry>

const list = ledgerCommand({
  name: "list",
  summary: "List entries, newest first. Every filter that is given must match.",
  parameters: { ...pageFlags, ...entryFilterFlags },
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(LedgerStore, (ledger) => ledger.list({ ...query, organizationId })),
      paged<Entry>("entries", entryTable)
    )
})

const show = ledgerCommand({
  name: "show",
  summary: "Show every field of one entry.",
  parameters: { id: argument("ID", "The id of the entry.") },
  run: ({ id }, { organizationId }) =>
    Effect.map(
      Effect.flatMap(LedgerStore, (ledger) => ledger.get(id, { organizationId })),
      (entry) => ({ json: entry, text: fields(entry) })
    )
})

export const entries: Group = { name: "entries", summary: "Query the ledger.", commands: [list, show] }

export const timeline: Leaf = ledgerCommand({
  name: "timeline",
  summary: "List what happened to one target, newest first.",
  parameters: {
    ...pageFlags,
    ...entryFilterFlags,
    targetType: argument("TYPE", "The type of the target, such as booking."),
    targetId: argument("ID", "The id of the target.")
  },
  run: (query, { organizationId }) =>
    Effect.map(
      Effect.flatMap(LedgerStore, (ledger) => ledger.timeline({ ...query, organizationId })),
      paged<Entry>("entries", Struct.omit(entryTable, "TARGET"))
    )
})
