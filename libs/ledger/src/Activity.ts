import {
  decoder,
  defaultOrganization,
  type EntryStatus,
  InvalidInput,
  type Timestamp,
  TimestampInput,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database, parameters } from "@countersign/sql"
import { Effect, Schema } from "effect"
import { EntryFilter, matching } from "./Filter.js"

const ActivityQuery = Schema.Struct({
  ...EntryFilter.fields,
  from: TimestampInput,
  to: TimestampInput,
  intervals: Schema.Int.pipe(Schema.positive())
})

const decodeQuery = decoder(ActivityQuery, "query")

interface Interval {
  readonly from: Timestamp
  readonly to: Timestamp
  readonly counts: ReadonlyArray<{ readonly status: EntryStatus; readonly count: number }>
  readonly exact: boolean
}

/** How many entries of each status there are in equal parts of a period. No one count goes past `limit`. */
export const countActivity = (
  input: typeof ActivityQuery.Encoded,
  limit = 100_000
): Effect.Effect<ReadonlyArray<Interval>, InvalidInput | Unavailable, Database> =>
  Effect.gen(function* () {
    const { from, to, intervals, ...filter } = yield* decodeQuery(input)
    if (from >= to) return yield* new InvalidInput({ field: "to", message: "to must be later than from." })
    const { bind, values } = parameters()
    const [start, end] = [from, to].map((time) => `countersign.to_micros(${bind(time)})`)
    const parts = `${bind(intervals)}::integer`
    const edge = (n: string): string =>
      `countersign.from_micros(${start} + div((${end} - ${start})::numeric * ${n}, ${parts})::bigint)`
    const within = `${matching(bind, { ...filter, organizationId: filter.organizationId ?? defaultOrganization })}
      and e.occurred_at >= part.starts and e.occurred_at < part.ends`
    const count = (condition: string): string => `(select count(*)::integer from (
      select from countersign.entries as e where ${within} and ${condition} order by e.occurred_at limit ${bind(limit + 1)}
    ) as counted)`
    // No index has the status of a success, so successes are what is left of a total. Then only indexes are read.
    const rows = yield* (yield* Database).query<Omit<Interval, "exact"> & { total: number }>(
      `with part as materialized (
         select ${edge("(n - 1)")} as starts, ${edge("n")} as ends from generate_series(1, ${parts}) as n
       )
       select countersign.rfc3339(starts) as "from", countersign.rfc3339(ends) as "to", ${count("true")} as total, (
         select jsonb_agg(jsonb_build_object(
           'status', other, 'count', ${count("e.status = other and e.status <> 'succeeded'")}))
         from unnest(enum_range(null::countersign.entry_status)) as other where other <> 'succeeded'
       ) as counts
       from part order by starts`,
      values
    )
    return rows.map(({ total, counts, ...period }) => {
      const succeeded = counts.reduce((left, { count }) => left - count, total)
      const all = [{ status: "succeeded" as const, count: succeeded }, ...counts]
      return { ...period, counts: all.filter(({ count }) => count > 0), exact: total <= limit }
    })
  }).pipe(traced("LedgerStore.activity"))
