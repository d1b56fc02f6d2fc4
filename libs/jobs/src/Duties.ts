import { markOverdue } from "@countersign/actions"
import { ApprovalService, expireTask } from "@countersign/approvals"
import type { Checkpoints, Exporter } from "@countersign/export"
import type { Journal } from "@countersign/ledger"
import {
  applyRetention,
  hydrate,
  type Hydrator,
  move,
  type Payloads,
  payloadTasks,
  purge,
  type RetentionPolicies
} from "@countersign/payloads"
import type { Database } from "@countersign/sql"
import { type Duration, Effect, Schema } from "effect"
import type { Tasks } from "./Queue.js"

/** What a deployment gives its workers to do. */
export interface WorkerSettings {
  readonly exporters: ReadonlyArray<Exporter>
  readonly hydrators: Readonly<Record<string, Hydrator>>
  readonly retention: typeof RetentionPolicies.Type
}

export type WorkerNeeds = Database | Journal | Payloads | ApprovalService | Checkpoints

/** Work that finds what is due by looking. Any number of workers may do it at once. */
export interface Sweep {
  readonly name: string
  readonly every: Duration.DurationInput
  readonly run: Effect.Effect<unknown, unknown, WorkerNeeds>
}

// These are sweeps because a job for each dispatch or payload would cost every call one that hardly any needs.
export const sweepsOf = ({ retention }: WorkerSettings): ReadonlyArray<Sweep> => [
  { name: "Marking unknown outcomes", every: "5 seconds", run: markOverdue },
  { name: "Retention", every: "1 minute", run: applyRetention(retention) }
]

const approvalIds = Schema.decodeUnknown(Schema.Struct({ approvalId: Schema.String, organizationId: Schema.String }))
const payloadIds = Schema.decodeUnknown(Schema.Struct({ payloadId: Schema.UUID }))

export const tasksOf = ({ hydrators }: WorkerSettings): Tasks<WorkerNeeds> => ({
  [expireTask]: (ids) =>
    Effect.flatMap(Effect.all([ApprovalService, approvalIds(ids)]), ([approvals, { approvalId, organizationId }]) =>
      approvals.expire(approvalId, { organizationId })
    ),
  [payloadTasks.hydrate]: (ids) => Effect.flatMap(payloadIds(ids), ({ payloadId }) => hydrate(payloadId, hydrators)),
  [payloadTasks.move]: (ids) => Effect.flatMap(payloadIds(ids), ({ payloadId }) => move(payloadId)),
  [payloadTasks.purge]: (ids) => Effect.flatMap(payloadIds(ids), ({ payloadId }) => purge(payloadId))
})
