import { useMemo } from "preact/hooks"
import { pace, type Pages, type Paging, usePages } from "../api/Queries.js"
import type { InboxItem, Query } from "../api/Types.js"
import { useViewer } from "../api/Viewer.js"
import { periods } from "../ledger/Selection.js"
import { awaits } from "./Eligibility.js"

export interface Listing {
  readonly pages: Pages<InboxItem>
  /** Those that wait for the viewer. */
  readonly mine: ReadonlyArray<InboxItem>
  readonly others: ReadonlyArray<InboxItem>
}

const pending = { sort: "expiresAt", order: "asc", limit: 200 } as const
const decided = { status: "any", sort: "votedAt" } as const

const useItems = (query: Query<"inbox.list">, refresh: Paging<InboxItem>): Listing => {
  const me = useViewer()
  const pages = usePages("inbox.list", query, refresh)
  const rows = pages.data?.rows ?? []
  return { pages, mine: rows.filter((item) => awaits(item, me)), others: rows.filter((item) => !awaits(item, me)) }
}

/** Every pending request, the soonest to expire first. */
export const usePending = (every: number): Listing => useItems(pending, { every, whenHidden: true })

/** Of the URL's parameters, those that narrow the list. All but `period` are the API's, which judges their values. */
export const filterNames = ["actionName", "risk", "requestedByPrincipalId", "votedBy", "period"] as const

export const showsDecided = (params: URLSearchParams): boolean => params.get("show") === "decided"

/** The list that the URL asks for. */
export const useListing = (params: URLSearchParams): Listing => {
  const { period = "", ...filter } = Object.fromEntries(
    filterNames.flatMap((name) => (params.get(name) ? [[name, params.get(name) as string]] : []))
  )
  const millis = periods.get(period)?.millis
  const from = useMemo(() => millis && new Date(Date.now() - millis).toISOString(), [millis])
  const query = { ...filter, ...(from && { from }) }
  const isDecided = showsDecided(params)
  // The shell keeps the whole list of pending requests fresh.
  const every = isDecided ? pace.calm : Object.keys(query).length > 0 ? pace.live : undefined
  return useItems({ ...(isDecided ? decided : pending), ...query }, { every })
}
