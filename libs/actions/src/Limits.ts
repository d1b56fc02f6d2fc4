// What has been used of a rule's limit. Each value that it counts by has a stream, whose events carry running totals,
// so the use within any window is the difference of two events, however many lie between.
import {
  advance,
  type Advanced,
  type Change,
  combine,
  fold,
  Journal,
  type Loaded,
  type Lookup,
  type Projection,
  streamOf
} from "@countersign/ledger"
import { addDuration, type Author, type Draft, type Entry, systemActor, type Unavailable } from "@countersign/model"
import { BigDecimal, Effect, Schema } from "effect"
import { eventOf, type LimitUse } from "./Command.js"

/** One total of one limit, and what a call would add to it. */
export interface Counter {
  readonly id: string
  readonly organizationId: string
  readonly rule: string
  /** The value that is counted by. Null where that is contents. */
  readonly per: string | null
  readonly withinMillis: number
  readonly amount: number
}

const Totals = Schema.Struct({
  rule: Schema.String,
  per: Schema.NullOr(Schema.String),
  /** Both since the stream began, as decimals. */
  used: Schema.String,
  returned: Schema.String,
  /** The version of the latest `Returned`, or 0. */
  lastReturn: Schema.Int,
  /** The most versions that have lain between a use and its return. */
  reach: Schema.Int
})
type Totals = typeof Totals.Type

const Event = Schema.Union(
  Schema.TaggedStruct("Used", { amount: Schema.String, totals: Totals }),
  /** `use` is the version of the use that it gives back. */
  Schema.TaggedStruct("Returned", {
    amount: Schema.String,
    use: Schema.Int,
    previousReturn: Schema.Int,
    totals: Totals
  })
)
type Event = typeof Event.Type

const decode = Schema.decodeUnknownSync(Event)

type State = Totals & { readonly organizationId: string }

export const limitTotals: Projection<State, Event> = {
  kind: "limit",
  table: "limits",
  decode,
  evolve: (_, { totals }, { organizationId }) => ({ organizationId, ...totals }),
  toRow: ({ organizationId, rule, per, used, returned }) => ({ organizationId, rule, per, used, returned })
}

export interface Usage {
  readonly stream: Loaded<State>
  /** As a decimal. */
  readonly inWindow: string
}

export const decimal: (text: string) => BigDecimal.BigDecimal = BigDecimal.unsafeFromString
const add = (a: string, b: string): string => BigDecimal.format(BigDecimal.sum(decimal(a), decimal(b)))
const subtract = (a: string, b: string): string => BigDecimal.format(BigDecimal.subtract(decimal(a), decimal(b)))

const at = (version: string): string =>
  `from countersign.entries where stream = asked.stream and stream_version = ${version}`

/**
 * The last event, the last one before the window, and the returns that may give back a use from before the window.
 * Those lie within `reach` of its start, and each names the one before it.
 *
 * The comparison of rows leaves the planner no index but the target's. Anyone may record an entry with that target, so
 * those are passed over, up to the first entry of another. Each event is fetched by itself: given a list of versions, a
 * plan that was made while the ledger was small reads the whole stream.
 */
export const usageLookup: Lookup<Usage> = {
  entries: `select found.* from (
      select '${limitTotals.kind}/' || (given ->> 0) as stream, given ->> 0 as id, given ->> 1 as organization,
        statement_timestamp() - (given ->> 2)::bigint * interval '1 millisecond' as start
      from (select wanted.key::json) as key (given) offset 0
    ) as asked
    cross join lateral (
      select stream_version as version, (event #>> '{totals,reach}')::integer as reach from countersign.entries
      where stream = asked.stream order by stream_version desc limit 1
    ) as last
    left join lateral (
      select stream, stream_version as version from countersign.entries
      where (organization_id, target_id, occurred_at) <= (asked.organization, asked.id, asked.start)
        and (stream = asked.stream or target_id <> asked.id or organization_id <> asked.organization)
      order by organization_id desc, target_id desc, occurred_at desc, id desc limit 1
    ) as before on before.stream = asked.stream
    cross join lateral (
      with recursive returns (version) as (
        select (event #>> '{totals,lastReturn}')::integer ${at("least(last.version, before.version + last.reach)")} and last.reach > 0
        union all
        select (select (event ->> 'previousReturn')::integer ${at("returns.version")}) from returns where version > before.version
      ) select version from returns where version > before.version union select last.version union select before.version
    ) as versions
    cross join lateral (select * ${at("versions.version")} limit 1) as found`,
  fold: (key, history) => {
    const [id, , withinMillis] = JSON.parse(key) as [string, string, number]
    const stream = fold(limitTotals, id, history)
    const net = (totals: Totals | undefined): string => (totals ? subtract(totals.used, totals.returned) : "0")
    const [first, ...later] = history.entries
    if (first === undefined || addDuration(first.occurredAt, withinMillis) > history.now)
      return { stream, inWindow: net(stream.state) }
    const sinceFirst = subtract(net(stream.state), net(decode(first.event).totals))
    // A use that has left the window must not be taken off again by its return.
    const stale = later
      .map(({ event }) => decode(event))
      .filter((event) => event._tag === "Returned" && event.use <= Number(first.streamVersion))
    return { stream, inWindow: stale.reduce((total, { amount }) => add(total, amount), sinceFirst) }
  }
}

export const usageKey = ({
  id,
  organizationId,
  withinMillis
}: Pick<Counter, "id" | "organizationId" | "withinMillis">): string =>
  JSON.stringify([id, organizationId, Math.ceil(withinMillis)])

const record = (stream: Loaded<State>, author: Author, claimId: string, event: Event): Advanced<State> =>
  advance(limitTotals, stream, [
    {
      actionName: `countersign.limit.${event._tag.toLowerCase()}`,
      actionKind: "update",
      summary: `Limit of ${event.totals.rule} ${event._tag.toLowerCase()}`,
      targetType: "limit",
      targetId: stream.id,
      causationActionId: claimId,
      ...author,
      event
    }
  ])

const used = (
  { rule, per, used = "0", returned = "0", lastReturn = 0, reach = 0 }: Pick<Totals, "rule" | "per"> & Partial<Totals>,
  amount: string
): Event => ({
  _tag: "Used",
  amount,
  totals: { rule, per, used: add(used, amount), returned, lastReturn, reach }
})

export interface Spent {
  readonly change: Change
  /** What the claim keeps of it, so that any process can give it back. */
  readonly use: LimitUse
  /** Once the change has been committed. */
  readonly usage: Usage
}

/** It goes into the statement of the claim, so two calls cannot both have the last of a limit. */
export const spendLimit = (counter: Counter, { stream, inWindow }: Usage, author: Author, claimId: string): Spent => {
  const amount = BigDecimal.format(BigDecimal.unsafeFromNumber(counter.amount))
  const change = record(stream, author, claimId, used(stream.state ?? counter, amount))
  return {
    change,
    use: { id: counter.id, version: change.next.version, amount },
    usage: { stream: change.next, inWindow: add(inWindow, amount) }
  }
}

export const limitsUsedBy = (claim: Pick<Entry, "event">): ReadonlyArray<LimitUse> => {
  const event = eventOf(claim)
  return (event._tag === "Started" && event.limits) || []
}

/** The change that gives back what a claim used, or that counts it again once it turns out to have taken effect. */
export const recountLimits = (claim: Draft, tookEffect: boolean): Effect.Effect<Change, Unavailable, Journal> =>
  Effect.gen(function* () {
    const uses = limitsUsedBy(claim)
    if (uses.length === 0) return combine()
    const historyOf = yield* (yield* Journal).ends(uses.map(({ id }) => streamOf(limitTotals, id)))
    return combine(
      ...uses.map(({ id, version, amount }) => {
        const stream = fold(limitTotals, id, historyOf(streamOf(limitTotals, id)))
        // A failover has lost the use, and its claim with it.
        if (stream.state === undefined) return combine()
        const { organizationId, ...totals } = stream.state
        const next = stream.version + 1
        const returned = {
          ...totals,
          returned: add(totals.returned, amount),
          lastReturn: next,
          reach: Math.max(totals.reach, next - version)
        }
        const event: Event = tookEffect
          ? used(totals, amount)
          : { _tag: "Returned", amount, use: version, previousReturn: totals.lastReturn, totals: returned }
        return record(stream, systemActor(organizationId), claim.id, event)
      })
    )
  })
