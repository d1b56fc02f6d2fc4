import { type CheckpointLag, readStatus, type Status } from "@countersign/runtime"
import { Effect } from "effect"
import { type Leaf, ledgerCommand } from "../Commands.js"
import { count, fields, type Table, table } from "../Layout.js"

const seconds = (lag: number): string => `${lag.toFixed(1)} s`

const checkpointTable: Table<CheckpointLag> = {
  CHECKPOINT: ({ name }) => name,
  "DELIVERED UP TO": ({ occurredAt }) => occurredAt ?? "nothing yet",
  BEHIND: ({ behind, exact }) => `${behind}${exact ? "" : "+"}`,
  LAG: ({ lagSeconds }) => seconds(lagSeconds)
}

const writerText = ({
  pid,
  startedAt,
  user,
  application,
  clientAddress,
  state
}: NonNullable<Status["horizon"]["oldest"]>): string =>
  [
    pid === null ? "a prepared transaction" : `pid ${pid}`,
    user && `user ${user}`,
    application && `application ${application}`,
    clientAddress && `from ${clientAddress}`,
    state,
    `began ${startedAt}`
  ]
    .filter(Boolean)
    .join(", ")

const display = ({ newestEntry, outbox, horizon, checkpoints, ...status }: Status): string => {
  const facts = fields({
    Database: `${status.engine}, Postgres ${status.postgresVersion}`,
    "Schema version": status.schemaVersion,
    "Master key": status.masterKeyId ?? "WARNING: none, so a dump can be read by anyone. Set COUNTERSIGN_MASTER_KEY.",
    "Newest entry": newestEntry === null ? "none" : `${newestEntry.occurredAt} ${newestEntry.id}`,
    "Pending approvals": status.pendingApprovals,
    Outbox: `${count(outbox.depth, "job")}, ${outbox.due} due, ${outbox.failed} failed`,
    "Horizon lag": `${seconds(horizon.lagSeconds)}, ${count(horizon.openWriters, "open writer")}`,
    "Held back by": horizon.oldest && writerText(horizon.oldest)
  })
  return `${facts}\n\n${checkpoints.length === 0 ? "No checkpoints." : table(checkpointTable, checkpoints)}`
}

export const status: Leaf = ledgerCommand({
  name: "status",
  summary: "Show the database's health, and how far behind each exporter is.",
  parameters: {},
  details: "It exits with status 1 when the database cannot be reached or is not migrated.",
  run: (_, { organizationId }) => Effect.map(readStatus(organizationId), (json) => ({ json, text: display(json) }))
})
