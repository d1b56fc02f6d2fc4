import { outline } from "../api/Outline.js"
import type { EntryFilter } from "../api/Types.js"

const hour = 3_600_000

export const periods: ReadonlyMap<string, { readonly label: string; readonly millis?: number }> = new Map([
  ["1h", { label: "Last hour", millis: hour }],
  ["24h", { label: "Last 24 hours", millis: 24 * hour }],
  ["7d", { label: "Last 7 days", millis: 7 * 24 * hour }],
  ["30d", { label: "Last 30 days", millis: 30 * 24 * hour }],
  ["all", { label: "All time" }]
])

/** What the ledger's URL asks for. Its filters have the API's names, and the API judges their values. */
export interface Selection {
  readonly text: string
  /** A key of `periods`, or `custom` when the URL has its own `from` or `to`. */
  readonly period: string
  readonly filter: EntryFilter
}

export const selectionOf = (params: URLSearchParams): Selection => {
  const given = outline.entryFilters.filter((name) => params.get(name))
  const filter: EntryFilter = Object.fromEntries(
    given.map((name) => [name, params.getAll(name).length > 1 ? params.getAll(name) : params.get(name)])
  )
  const period = params.get("period") ?? ""
  return {
    text: params.get("text") ?? "",
    period: filter.from || filter.to ? "custom" : periods.has(period) ? period : "24h",
    filter
  }
}

/** The filter with its period as a time. */
export const filterAt = ({ period, filter }: Selection, now: number): EntryFilter => {
  const millis = periods.get(period)?.millis
  return millis === undefined ? filter : { ...filter, from: new Date(now - millis).toISOString() }
}

/** An empty text removes a parameter. */
export const changed = (params: URLSearchParams, changes: Readonly<Record<string, string>>): URLSearchParams =>
  new URLSearchParams([
    ...[...params].filter(([name]) => !Object.hasOwn(changes, name)),
    ...Object.entries(changes).filter(([, value]) => value !== "")
  ])
