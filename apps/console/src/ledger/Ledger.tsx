import { useQuery, type UseQueryResult } from "@tanstack/preact-query"
import type { VNode } from "preact"
import { call } from "../api/Client.js"
import { keptMillis, usePages } from "../api/Queries.js"
import type { Answer } from "../api/Types.js"
import { links, type Place } from "../Place.js"
import { PageHeader } from "../ui/Layout.js"
import { Empty, Loaded, Notice, Paged } from "../ui/States.js"
import { Text } from "../ui/Text.js"
import { Time } from "../ui/Time.js"
import { Chart } from "./Chart.js"
import { EntryTable, pageSize } from "./EntryTable.js"
import { Filters } from "./Filters.js"
import { changed, filterAt, noPeriod, type Selection, selectionOf, slipsIn } from "./Selection.js"

/**
 * The moment up to which a visit shows the ledger, so that rows do not move under a reader, and the chart counts the
 * same ones. It is never before the newest entry, since the browser's clock may be behind the database's.
 */
const useMoment = (visit: string): UseQueryResult<number> =>
  useQuery({
    queryKey: ["moment", visit],
    queryFn: async ({ signal }) => {
      const [newest] = (await call("entries.list", { query: { limit: 1 } }, { signal })).data
      return Math.max(Date.now(), newest ? Date.parse(newest.occurredAt) + 1 : 0)
    },
    staleTime: Infinity,
    gcTime: keptMillis
  })

interface Shown {
  readonly params: URLSearchParams
  readonly selection: Selection
  readonly now: number
}

/** What a search may have missed. */
const Gaps = ({ params, selection, now, pages }: Shown & { pages: ReadonlyArray<Answer<"entries.search">> }): VNode => {
  const behindSince = pages[0]?.behindSince
  const { from, to } = pages.find(({ unsearched }) => unsearched)?.unsearched ?? {}
  const reached = selection.order === "asc" ? from : to
  return (
    <>
      {behindSince && Date.parse(behindSince) < now && (
        <Notice tone="waiting">
          The search index is behind, so entries since <Time at={behindSince} /> may be missing. A running worker
          catches up within seconds.
        </Notice>
      )}
      {reached && (
        <Notice tone="waiting">
          The summaries of commands were searched only as far as <Time at={reached} />.{" "}
          <a href={links.ledger(changed(params, { from: from ?? "", to: to ?? "", period: "" }))}>
            Search on from there
          </a>
        </Notice>
      )}
    </>
  )
}

const Results = ({ params, selection, now }: Shown): VNode => {
  const { text, period, order } = selection
  const filter = filterAt(selection, now)
  const query = { ...filter, ...(text && { text }), order, limit: pageSize }
  // A search may be recorded as a read, so it is not repeated unasked.
  const pages = usePages(text ? "entries.search" : "entries.list", query, { once: !!text })
  const isBackwards = Date.parse(filter.from ?? "") >= Date.parse(filter.to ?? "")
  const hasRows = pages.data ? pages.data.rows.length > 0 : !pages.error && !isBackwards
  const empty = (
    <Empty icon="search" title={period === "all" ? "No entry matches" : "No entry matches in this period"}>
      {period === "all" ? (
        params.size > 1 && <a href={links.entriesWith({})}>Clear the search and filters</a>
      ) : (
        <a href={links.ledger(changed(params, { period: "all", ...noPeriod }))}>Look through all time</a>
      )}
    </Empty>
  )
  return (
    <>
      {!text && hasRows && (
        <Chart
          filter={filter}
          now={now}
          zoom={(to) => location.assign(links.ledger(changed(params, { ...to, period: "" })))}
        />
      )}
      <Gaps
        params={params}
        selection={selection}
        now={now}
        pages={pages.data?.all.filter((page) => "behindSince" in page) ?? []}
      />
      <div class="card flush">
        <Paged pages={pages} empty={empty}>
          {(rows) => <EntryTable entries={rows} now={now} />}
        </Paged>
      </div>
    </>
  )
}

export const Ledger = ({ params, visit }: Place): VNode => {
  const moment = useMoment(visit)
  const selection = selectionOf(params)
  return (
    <div class="page">
      <PageHeader title="Ledger" aside={<button onClick={() => moment.refetch()}>Refresh</button>}>
        <span>As of {moment.data ? <Time at={new Date(moment.data).toISOString()} /> : "…"}</span>
      </PageHeader>
      <Filters params={params} selection={selection} />
      {slipsIn(params).map(({ problem, remedy, mended }) => (
        <Notice key={problem} tone="waiting" icon="alert">
          <Text of={problem} /> <a href={links.ledger(mended)}>{remedy}</a>
        </Notice>
      ))}
      <Loaded query={moment}>{(now) => <Results key={now} params={params} selection={selection} now={now} />}</Loaded>
    </div>
  )
}
