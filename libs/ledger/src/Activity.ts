import {
  decoder,
  defaultOrganization,
  type EntryStatus,
  InvalidInput,
  type Timestamp,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database, parameters } from "@countersign/sql"
import { Effect, Schema, Struct } from "effect"
import { EntryFilter, matching } from "./Filter.js"

const ActivityQuery = Schema.Struct({
  ...EntryFilter.fields,
  intervals: Schema.Int.pipe(Schema.positive())
})

const decodeQuery = decoder(ActivityQuery, "query")

interface Interval {
  readonly from: Timestamp
  readonly to: Timestamp
  readonly counts: ReadonlyArray<{ readonly status: EntryStatus; readonly count: number }>
  readonly exact: boolean
}

type Counted = Omit<Interval, "exact"> & { readonly total: number }

/** The entries of one part that meet a condition, as far as the limit. */
type Rows = (columns: string, condition?: string) => string

// No index of `occurredAt` has the status of a success, so successes are what is left of a total. Then only indexes
// are read.
const countByOccurrence = (rows: Rows): string =>
  `select (select count(*)::integer from ${rows("")}) as total,
     jsonb_agg(jsonb_build_object('status', other, 'count',
       (select count(*) from ${rows("", "e.status = other and e.status <> 'succeeded'")}))) as counts
   from unnest(enum_range(null::countersign.entry_status)) as other where other <> 'succeeded'`

const countByReport = (rows: Rows): string =>
  `select coalesce(sum(count), 0)::integer as total,
     coalesce(jsonb_agg(each order by status) filter (where status <> 'succeeded'), '[]') as counts
   from (select status, count(*) from ${rows("e.status")} group by status) as each`

const clocks = {
  occurred: { column: "e.occurred_at", ends: ["from", "to"], count: countByOccurrence },
  reported: { column: "e.reported_at", ends: ["reportedFrom", "reportedTo"], count: countByReport }
} as const

/**
 * How many entries of each status there are in equal parts of a period: that of `reportedAt` if both its ends are
 * given, and otherwise that of `occurredAt`. No one count goes past `limit`.
 */
export const countActivity = (
  input: typeof ActivityQuery.Encoded,
  limit = 100_000
): Effect.Effect<ReadonlyArray<Interval>, InvalidInput | Unavailable, Database> =>
  Effect.gen(function* () {
    const { intervals, ...query } = yield* decodeQuery(input)
    const { column, ends, count } = query.reportedFrom && query.reportedTo ? clocks.reported : clocks.occurred
    const [from, to] = ends.map((field) => query[field])
    if (!from || !to) {
      const field = from ? "to" : "from"
      return yield* new InvalidInput({
        field,
        message: `${field} is missing. Give from and to, or reportedFrom and reportedTo.`
      })
    }
    if (from >= to)
      return yield* new InvalidInput({ field: ends[1], message: `${ends[1]} must be later than ${ends[0]}.` })
    const { bind, values } = parameters()
    const [start, end] = [from, to].map((time) => `countersign.to_micros(${bind(time)})`)
    const parts = `${bind(intervals)}::integer`
    const edge = (n: string): string =>
      `countersign.from_micros(${start} + div((${end} - ${start})::numeric * ${n}, ${parts})::bigint)`
    const filter = { ...Struct.omit(query, ...ends), organizationId: query.organizationId ?? defaultOrganization }
    const within = `${matching(bind, filter)} and ${column} >= part.starts and ${column} < part.ends`
    const rows: Rows = (columns, condition = "true") =>
      `(select ${columns} from countersign.entries as e where ${within} and ${condition}
        order by ${column} limit ${bind(limit + 1)}) as counted`
    const found = yield* (yield* (yield* Database).reader).query<Counted>(
      `with part as materialized (
         select ${edge("(n - 1)")} as starts, ${edge("n")} as ends from generate_series(1, ${parts}) as n
       )
       select countersign.rfc3339(starts) as "from", countersign.rfc3339(ends) as "to", total, counts
       from part, lateral (${count(rows)}) as sums order by starts`,
      values
    )
    return found.map(({ total, counts, ...period }) => {
      const succeeded = counts.reduce((left, { count }) => left - count, total)
      const all = [{ status: "succeeded" as const, count: succeeded }, ...counts]
      return { ...period, counts: all.filter(({ count }) => count > 0), exact: total <= limit }
    })
  }).pipe(traced("LedgerStore.activity"))
