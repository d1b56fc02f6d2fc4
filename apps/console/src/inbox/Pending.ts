import { type Pages, usePages } from "../api/Queries.js"
import type { InboxItem } from "../api/Types.js"
import { useViewer } from "../api/Viewer.js"
import { awaits } from "./Eligibility.js"

interface Pending {
  readonly pages: Pages<InboxItem>
  /** Those that wait for the viewer. Like `others`, the soonest to expire comes first. */
  readonly mine: ReadonlyArray<InboxItem>
  readonly others: ReadonlyArray<InboxItem>
}

/** Every use shares one list, so only one of them needs to refresh it. */
export const usePending = (every?: number): Pending => {
  const me = useViewer()
  const pages = usePages("inbox.list", { limit: 200 }, { every, whenHidden: true })
  const rows = pages.data?.rows.toSorted((a, b) => a.approval.expiresAt.localeCompare(b.approval.expiresAt)) ?? []
  return { pages, mine: rows.filter((item) => awaits(item, me)), others: rows.filter((item) => !awaits(item, me)) }
}
