import type { Approval, InboxItem, Me } from "../api/Types.js"
import { counted } from "../ui/Words.js"

export type Vote = Approval["votes"][number]["vote"]

export const hasVoted = ({ votes }: Approval, { principal }: Me, way?: Vote): boolean =>
  principal.type === "user" && votes.some(({ by, vote }) => by === principal.id && vote === (way ?? vote))

export const mayDecide = ({ approval, ineligible }: InboxItem): boolean =>
  approval.status === "pending" && ineligible === null

export const awaits = (item: InboxItem, me: Me): boolean => mayDecide(item) && !hasVoted(item.approval, me)

/** Such as "2 more approvals", or undefined when every requirement is met. */
export const stillNeeded = ({ requirements }: InboxItem, { afterMine = false } = {}): string | undefined => {
  const lacking = requirements
    .map(({ quorum, approvedBy, callerCounts }) => quorum - approvedBy.length - (afterMine && callerCounts ? 1 : 0))
    .filter((amount) => amount > 0)
  if (lacking.length === 0) return undefined
  return `${lacking.length > 1 ? "at least " : ""}${counted(Math.max(...lacking), "more approval")}`
}
