import { advance, type Advanced, type Loaded, type Projection } from "@countersign/ledger"
import type { ActionKind, Author, EntryStatus } from "@countersign/model"
import type { StandingApproval } from "@countersign/model/shapes"
import { Schema } from "effect"
import { Event, evolve } from "./Standing.js"

export const standingApprovals: Projection<StandingApproval, Event> = {
  kind: "standing",
  table: "standing_approvals",
  decode: Schema.decodeUnknownSync(Event),
  evolve,
  // `only` is a keyword of SQL.
  toRow: ({ only, ...standing }) => ({ narrowing: only, ...standing })
}

const shapes: Readonly<Record<Event["_tag"], readonly [ActionKind, EntryStatus]>> = {
  Granted: ["create", "succeeded"],
  Used: ["update", "succeeded"],
  Revoked: ["update", "cancelled"],
  Superseded: ["update", "superseded"]
}

/** Each event is an entry on the target, as a request's are. */
export const recordStanding = (
  loaded: Loaded<StandingApproval>,
  author: Author,
  event: Event,
  causationActionId?: string
): Advanced<StandingApproval> => {
  const grant = event._tag === "Granted" ? event.grant : (loaded.state as StandingApproval)
  const verb = event._tag.toLowerCase()
  const [actionKind, status] = shapes[event._tag]
  return advance(standingApprovals, loaded, [
    {
      actionKind,
      ...author,
      actionName: `countersign.standing.${verb}`,
      status,
      evaluatedRisk: grant.risk,
      summary: `Standing approval ${grant.id} of ${grant.actionName} ${verb}`,
      organizationId: grant.organizationId,
      capabilityId: grant.capabilityId,
      capabilityVersion: grant.capabilityVersion,
      approvalId: grant.approvalId,
      targetType: grant.targetType,
      targetId: grant.targetId,
      routeOrToolName: grant.toolName,
      causationActionId,
      event
    }
  ])
}

/** One use. It goes into the statement of the claim, so two calls cannot both take the last. */
export const useStanding = (
  loaded: Loaded<StandingApproval>,
  author: Author,
  claimId: string
): Advanced<StandingApproval> =>
  recordStanding(loaded, author, { _tag: "Used", used: (loaded.state as StandingApproval).used + 1 }, claimId)
