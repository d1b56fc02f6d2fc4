import { Journal } from "@countersign/ledger"
import type { Unavailable } from "@countersign/model"
import type { Payloads } from "@countersign/payloads"
import type { Rule, RuleSet } from "@countersign/rules"
import { Database } from "@countersign/sql"
import { BigDecimal, Chunk, Effect, Option, Stream } from "effect"
import { limitKey } from "./ActiveRules.js"
import { decimal, usageKey, usageLookup } from "./Limits.js"
import { counterOf } from "./Ruling.js"

export interface LimitUsage {
  readonly rule: string
  /** Of the total. It is the target of its entries. */
  readonly id: string
  /** The value that is counted by: empty for a limit without `per`, and null where it comes from inputs. */
  readonly per: string | null
  readonly withinMillis: number
  readonly max: number
  /** Within the window, as it is now. Approved calls can take it past `max`. */
  readonly used: number
  readonly left: number
}

type Services = Database | Journal | Payloads
type Total = Pick<LimitUsage, "id" | "per">

const pageRows = 200

const read = (
  { name, limit }: Rule,
  organizationId: string,
  totals: ReadonlyArray<Total>
): Effect.Effect<ReadonlyArray<LimitUsage>, Unavailable, Journal> =>
  Effect.gen(function* () {
    const { withinMillis = 0, max = 0 } = limit ?? {}
    const keyOf = ({ id }: Total): string => usageKey({ id, organizationId, withinMillis })
    const { get } = yield* (yield* Journal).load(totals.map((total) => [usageLookup, keyOf(total)]))
    return totals.map((total) => {
      const used = decimal(get(usageLookup, keyOf(total)).inWindow)
      const left = BigDecimal.unsafeToNumber(BigDecimal.subtract(BigDecimal.unsafeFromNumber(max), used))
      return {
        rule: name,
        id: total.id,
        per: total.per,
        withinMillis,
        max,
        used: BigDecimal.unsafeToNumber(used),
        left: Math.max(0, left)
      }
    })
  })

const allOf = (rule: Rule, organizationId: string): Stream.Stream<LimitUsage, Unavailable, Services> =>
  Stream.paginateChunkEffect("", (after) =>
    Effect.gen(function* () {
      const totals = yield* (yield* Database).query<Total>(
        `select id, per from countersign.limits where organization_id = $1 and rule = $2 and id > $3 order by id limit ${pageRows}`,
        [organizationId, rule.name, after]
      )
      const inUse = (yield* read(rule, organizationId, totals)).filter(({ used }) => used > 0)
      return [Chunk.unsafeFromArray(inUse), Option.fromNullable(totals[pageRows - 1]?.id)] as const
    })
  )

const oneOf = (rule: Rule, organizationId: string, per: string): Stream.Stream<LimitUsage, Unavailable, Services> =>
  Stream.fromIterableEffect(
    Effect.gen(function* () {
      const { id } = counterOf(rule, organizationId, per, rule.limit?.perIsContents ? yield* limitKey : undefined)
      return yield* read(rule, organizationId, [{ id, per }])
    })
  )

/** What is used and left of each limit: for the value `per`, or else for every value that has used some of it. */
export const limitUsage = (
  { rules }: RuleSet,
  organizationId: string,
  only: Readonly<{ rule?: string | undefined; per?: string | undefined }> = {}
): Stream.Stream<LimitUsage, Unavailable, Services> =>
  Stream.flatMap(
    Stream.fromIterable(rules.filter(({ name, limit }) => limit && name === (only.rule ?? name))),
    (rule) => {
      const per = rule.limit?.per === undefined ? "" : only.per
      return per === undefined ? allOf(rule, organizationId) : oneOf(rule, organizationId, per)
    }
  )
