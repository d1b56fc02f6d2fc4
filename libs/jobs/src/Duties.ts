import type { Access } from "@countersign/access"
import { markOverdue, type Provenance } from "@countersign/actions"
import {
  ApprovalService,
  expireTask,
  openedTask,
  remind,
  remindedTask,
  remindTask,
  settledTask
} from "@countersign/approvals"
import type { Exporter, ExporterNeeds } from "@countersign/export"
import type { Journal } from "@countersign/ledger"
import type { InvalidConfig } from "@countersign/model"
import {
  applyRetention,
  finishErasures,
  hydrate,
  type Hydrator,
  move,
  type Payloads,
  payloadTasks,
  purge,
  type RetentionPolicies
} from "@countersign/payloads"
import type { Publishing, SigningKeys } from "@countersign/sealing"
import type { Database } from "@countersign/sql"
import { type Duration, Effect, Schema } from "effect"
import { repairWaits } from "./ClockRepair.js"
import { reminderEvents } from "./Notice.js"
import {
  followReminded,
  followSettled,
  followUp,
  type NotificationSettings,
  notify,
  notifyReminded,
  notifyRemindedTask,
  notifySettled,
  notifySettledTask,
  notifyTask
} from "./Notifications.js"
import type { Tasks } from "./Queue.js"
import type { WorkerConfig } from "./Settings.js"
import { makeWarner } from "./Warnings.js"

/** What a deployment gives its workers to do. */
export interface WorkerSettings extends NotificationSettings {
  readonly worker: WorkerConfig
  readonly search: boolean
  readonly exporters: ReadonlyArray<Exporter>
  readonly hydrators: Readonly<Record<string, Hydrator>>
  readonly retention: typeof RetentionPolicies.Type
  readonly publishCheckpoints: Publishing
  /** Those of a library that the worker does not know. They are made when it starts to work. */
  readonly otherSweeps?: Effect.Effect<ReadonlyArray<Sweep>, InvalidConfig> | undefined
  /** That library's statements that cut back its waits, once the database's clock has gone back. */
  readonly otherRepairs?: ReadonlyArray<string> | undefined
}

export type WorkerNeeds =
  Database | Journal | Payloads | Access | ApprovalService | Provenance | SigningKeys | ExporterNeeds

/** Work that finds what is due by looking. Any number of workers may do it at once. */
export interface Sweep {
  readonly name: string
  readonly every: Duration.DurationInput
  readonly run: Effect.Effect<unknown, unknown, WorkerNeeds>
  /** It runs until the worker stops, so `runOnce` leaves it out. */
  readonly endless?: true
}

// These are sweeps because a job for each claim or payload would cost every call one that hardly any needs.
export const sweepsOf = ({ retention, otherRepairs }: WorkerSettings): ReadonlyArray<Sweep> => [
  { name: "Checking the database", every: "1 minute", run: makeWarner() },
  { name: "Repairing waits", every: "5 seconds", run: repairWaits(otherRepairs) },
  { name: "Marking unknown outcomes", every: "5 seconds", run: markOverdue },
  { name: "Retention", every: "1 minute", run: applyRetention(retention) },
  { name: "Finishing erasures", every: "1 minute", run: finishErasures }
]

const ofApproval = { approvalId: Schema.String, organizationId: Schema.String }
const approvalIds = Schema.decodeUnknown(Schema.Struct(ofApproval))
const noticeIds = Schema.decodeUnknown(Schema.Struct({ ...ofApproval, receiverId: Schema.String }))
const ofSettlement = { ...ofApproval, entryId: Schema.UUID }
const settlementIds = Schema.decodeUnknown(Schema.Struct(ofSettlement))
const settledNoticeIds = Schema.decodeUnknown(Schema.Struct({ ...ofSettlement, receiverId: Schema.String }))
const reminderNoticeIds = Schema.decodeUnknown(
  Schema.Struct({ ...ofSettlement, receiverId: Schema.String, type: Schema.Literal(...reminderEvents) })
)
const payloadIds = Schema.decodeUnknown(Schema.Struct({ payloadId: Schema.UUID }))

export const tasksOf = (settings: WorkerSettings): Tasks<WorkerNeeds> => ({
  [openedTask]: (ids) => Effect.flatMap(approvalIds(ids), (request) => followUp(settings, request)),
  [notifyTask]: (ids) => Effect.flatMap(noticeIds(ids), (notice) => notify(settings, notice)),
  [settledTask]: (ids) => Effect.flatMap(settlementIds(ids), (settlement) => followSettled(settings, settlement)),
  [notifySettledTask]: (ids) => Effect.flatMap(settledNoticeIds(ids), (notice) => notifySettled(settings, notice)),
  [expireTask]: (ids) =>
    Effect.flatMap(Effect.all([ApprovalService, approvalIds(ids)]), ([approvals, { approvalId, organizationId }]) =>
      approvals.expire(approvalId, { organizationId })
    ),
  [remindTask]: (ids) => Effect.flatMap(approvalIds(ids), ({ approvalId }) => remind(approvalId)),
  [remindedTask]: (ids) => Effect.flatMap(settlementIds(ids), (reminder) => followReminded(settings, reminder)),
  [notifyRemindedTask]: (ids) => Effect.flatMap(reminderNoticeIds(ids), (notice) => notifyReminded(settings, notice)),
  [payloadTasks.hydrate]: (ids) =>
    Effect.flatMap(payloadIds(ids), ({ payloadId }) => hydrate(payloadId, settings.hydrators)),
  [payloadTasks.move]: (ids) => Effect.flatMap(payloadIds(ids), ({ payloadId }) => move(payloadId)),
  [payloadTasks.purge]: (ids) => Effect.flatMap(payloadIds(ids), ({ payloadId }) => purge(payloadId))
})
