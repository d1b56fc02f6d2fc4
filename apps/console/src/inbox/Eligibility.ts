import type { Approval, InboxItem, Me } from "../api/Types.js"

export type Vote = Approval["votes"][number]["vote"]

export const hasVoted = ({ votes }: Approval, { principal }: Me, way?: Vote): boolean =>
  principal.type === "user" && votes.some(({ by, vote }) => by === principal.id && vote === (way ?? vote))

export const mayDecide = ({ approval, ineligible }: InboxItem): boolean =>
  approval.status === "pending" && ineligible === null

export const awaits = (item: InboxItem, me: Me): boolean => mayDecide(item) && !hasVoted(item.approval, me)
