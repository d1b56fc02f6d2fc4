// The events that settle a request, for those who are told of them afterwards.
import { fold, Journal, streamOf } from "@countersign/ledger"
import { type Entry, NotFound, type Unavailable } from "@countersign/model"
import { Effect } from "effect"
import type { Approval, ApprovalStatus } from "./Approval.js"
import { approvals } from "./ApprovalEntries.js"

export interface Settlement {
  /** As this event left it, whatever has happened since. */
  readonly approval: Approval & { readonly status: Exclude<ApprovalStatus, "pending"> }
  /** An approval that has not been used can still be cancelled, be superseded or expire. */
  readonly previousStatus: ApprovalStatus
  readonly entry: Entry
  /** The entry that opened the request, which has the requester's links. */
  readonly request: Entry
}

/** What a job of `settledTask` carries. */
export type SettlementIds = Readonly<Record<"approvalId" | "organizationId" | "entryId", string>>

export const readSettlement = ({
  approvalId,
  organizationId,
  entryId
}: SettlementIds): Effect.Effect<Settlement, NotFound | Unavailable, Journal> =>
  Effect.gen(function* () {
    const { entries, now } = yield* (yield* Journal).read(streamOf(approvals, approvalId))
    const at = entries.findIndex(({ id }) => id === entryId)
    const stateAfter = (count: number) => fold(approvals, approvalId, { entries: entries.slice(0, count), now }).state
    const [before, after] = at < 1 ? [] : [stateAfter(at), stateAfter(at + 1)]
    if (before === undefined || after?.organizationId !== organizationId || after.status === "pending") {
      return yield* new NotFound({ message: `There is no entry ${entryId} that settled approval ${approvalId}.` })
    }
    return {
      approval: { ...after, status: after.status },
      previousStatus: before.status,
      entry: entries[at] as Entry,
      request: entries[0] as Entry
    }
  })
