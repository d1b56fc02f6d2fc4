import { noMasterKey } from "@countersign/payloads"
import { type CheckpointLag, readStatus, type Status } from "@countersign/runtime"
import { type LogStatus, SigningKeys, unsignedCheckpoints } from "@countersign/sealing"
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

const sealedText = ({ sealed, unsealed, exact, lagSeconds }: LogStatus): string =>
  `${sealed} sealed, ${unsealed}${exact ? "" : "+"} unsealed${unsealed > 0 ? ` for ${seconds(lagSeconds)}` : ""}`

const signedText = ({ size, signatures }: NonNullable<LogStatus["checkpoint"]>): string =>
  signatures.length > 0
    ? `${count(size, "entry", "entries")}, signed by ${signatures.join(", ")}`
    : `${count(size, "entry", "entries")}. WARNING: ${unsignedCheckpoints}`

/** `publicKeys` are those of the signing keys that this process has. */
type Shown = Status & { readonly publicKeys: ReadonlyArray<string> }

const display = ({ newestEntry, outbox, horizon, log, checkpoints, warnings, ...status }: Shown): string => {
  const facts = fields({
    Database: `${status.engine}, Postgres ${status.postgresVersion}`,
    "Schema version": status.schemaVersion,
    "Master key": status.masterKeyId ?? `WARNING: ${noMasterKey}`,
    "Missing key": status.masterKeyProblem && `WARNING: ${status.masterKeyProblem}`,
    "Newest entry": newestEntry === null ? "none" : `${newestEntry.occurredAt} ${newestEntry.id}`,
    "Pending approvals": status.pendingApprovals,
    Workers: status.workers || "none running",
    Outbox: `${count(outbox.depth, "job")}, ${outbox.due} due, ${outbox.failed} failed`,
    "Horizon lag": `${seconds(horizon.lagSeconds)}, ${count(horizon.openWriters, "open writer")}`,
    "Held back by": horizon.oldest && writerText(horizon.oldest),
    Log: sealedText(log),
    "Log checkpoint": log.checkpoint === null ? "none until a worker has run" : signedText(log.checkpoint),
    "Not signing": log.problem,
    "Public key": status.publicKeys.join(",") || null
  })
  const places = checkpoints.length === 0 ? "No checkpoints." : table(checkpointTable, checkpoints)
  return [...warnings.map(({ message }) => `WARNING: ${message}`), facts, places].join("\n\n")
}

export const status: Leaf = ledgerCommand({
  name: "status",
  summary: "Show the database's health, and how far behind each exporter is.",
  parameters: {},
  details: "It exits with status 1 when the database cannot be reached or is not migrated.",
  run: (_, { organizationId }) =>
    Effect.gen(function* () {
      const keys = yield* (yield* SigningKeys).load
      const json = { ...(yield* readStatus(organizationId)), publicKeys: keys.map((key) => key.public.text) }
      return { json, text: display(json) }
    })
})
