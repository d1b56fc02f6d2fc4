import type { VNode } from "preact"
import { useAnswer } from "../api/Queries.js"
import type { EntryFilter, Row } from "../api/Types.js"
import { type Tone, toneOf } from "../ui/Badges.js"
import { Card } from "../ui/Layout.js"
import { Loaded } from "../ui/States.js"
import { localTime } from "../ui/Time.js"
import { counted } from "../ui/Words.js"

type Interval = Row<"activity.count">
type Zoom = (period: { from: string; to: string }) => void

const outcomes: ReadonlyArray<readonly [Tone, string]> = [
  ["good", "Succeeded or approved"],
  ["waiting", "Requested"],
  ["refused", "Denied"],
  ["bad", "Failed"],
  ["plain", "Other"]
]

const countIn = (intervals: ReadonlyArray<Interval>, tone?: Tone): number =>
  intervals
    .flatMap(({ counts }) => counts)
    .reduce((sum, { status, count }) => (tone === undefined || toneOf[status] === tone ? sum + count : sum), 0)

const describe = (interval: Interval): string =>
  [
    `${localTime(interval.from)} to ${localTime(interval.to)}`,
    ...outcomes.flatMap(([tone, label]) => {
      const count = countIn([interval], tone)
      return count > 0 ? `${label}: ${count.toLocaleString()}` : []
    })
  ].join("\n")

const Bars = ({ intervals, zoom }: { intervals: ReadonlyArray<Interval>; zoom: Zoom }): VNode => {
  const tallest = Math.max(1, ...intervals.map((interval) => countIn([interval])))
  const exact = intervals.every((interval) => interval.exact)
  const total = `${exact ? "" : "At least "}${counted(countIn(intervals), "entry", "entries")}`
  // The bars are a shortcut for a pointer. The legend has their totals, and the filters set any period.
  return (
    <div class="chart">
      <ul class="legend">
        <li>
          <strong>{total}</strong>
        </li>
        {outcomes.map(([tone, label]) => (
          <li key={tone} class={tone}>
            {label} <strong>{countIn(intervals, tone).toLocaleString()}</strong>
          </li>
        ))}
      </ul>
      <div class="bars" role="img" aria-label={`${total} over time, and at most ${tallest} in one interval`}>
        <small class="scale">{tallest.toLocaleString()}</small>
        {intervals.map((interval) => (
          <div
            key={interval.from}
            title={describe(interval)}
            onClick={() => zoom({ from: interval.from, to: interval.to })}
          >
            {outcomes.map(([tone]) => {
              const count = countIn([interval], tone)
              return count > 0 && <span key={tone} class={tone} style={{ height: `${(100 * count) / tallest}%` }} />
            })}
          </div>
        ))}
      </div>
      <small class="axis">
        <span>{localTime(intervals[0]?.from ?? "")}</span>
        <span>{localTime(intervals.at(-1)?.to ?? "")}</span>
      </small>
    </div>
  )
}

/** Without a `from`, it starts at the oldest entry that matches. */
export const Chart = ({ filter, now, zoom }: { filter: EntryFilter; now: number; zoom: Zoom }): VNode => {
  const oldest = useAnswer("entries.list", { query: { ...filter, order: "asc", limit: 1 } }, { enabled: !filter.from })
  const from = filter.from ?? oldest.data?.data[0]?.occurredAt
  // A little ahead, for a browser whose clock is behind the database's.
  const to = filter.to ?? new Date(Math.max(now, Date.parse(from ?? "") || 0) + 5000).toISOString()
  const query = { ...filter, from: from ?? "", to, intervals: 48 }
  const activity = useAnswer("activity.count", { query }, { enabled: from !== undefined })
  return (
    <Card title="Activity">
      <div class="chart-frame">
        <Loaded query={oldest.error ? { ...oldest, data: undefined } : activity}>
          {({ data }) => <Bars intervals={data} zoom={zoom} />}
        </Loaded>
      </div>
    </Card>
  )
}
