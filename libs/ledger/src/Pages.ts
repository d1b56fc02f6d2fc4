// Finds a page of entries in a time that does not grow with the ledger, whichever filter asks for it.
import type { Entry, Unavailable } from "@countersign/model"
import {
  type Bind,
  type DatabaseService,
  keyset,
  type PageRequest,
  parameters,
  rowsWanted,
  snakeCase
} from "@countersign/sql"
import { Effect, Struct } from "effect"
import { entryColumns, fromValues } from "./EntryRows.js"
import { type EntryFilter, matching } from "./Filter.js"

/**
 * Fields that have few values, and that vary together. An index for each would slow every write, so they share one,
 * over a hash of them all: an entry's shape. The order is that of `countersign.shape`.
 */
const traits = [
  "actionVersion",
  "actionKind",
  "status",
  "evaluatedRisk",
  "principalType",
  "principalSubtype",
  "actorType",
  "callerType",
  "capabilityId",
  "capabilityVersion",
  "authorizationSource",
  "delegatedByPrincipalType",
  "targetType",
  "routeOrToolName",
  "idempotencyScope"
] as const

const shape = `countersign.shape(${traits.map((trait) => `e.${snakeCase(trait)}`).join(", ")})`

/** A common value fills its page from this many entries, sooner than its shapes could be found. */
const nearestRows = 500
/** Past this, some trait is being used as an id, and a scan is the cheaper way. */
const mostShapes = 2000

type Filter = typeof EntryFilter.Type & { readonly organizationId: string }
type Found = Effect.Effect<ReadonlyArray<Entry>, Unavailable>

const isGiven = (value: unknown): boolean => value !== undefined && value !== null

/** The page, and one entry more if there is one. */
export const findPage = (database: DatabaseService, filter: Filter, request: PageRequest): Found => {
  const inOrder = (bind: Bind, page = request): string => keyset(bind, "e.occurred_at", "e.id", page)
  const select = (source: (bind: Bind) => string): Found => {
    const { bind, values } = parameters()
    const text = `select ${entryColumns} from ${source(bind)} ${inOrder(bind)}`
    return Effect.map(database.arrays(text, values), (rows) => rows.map(fromValues))
  }
  const direct = () => select((bind) => `countersign.entries as e where ${matching(bind, filter)}`)

  const { organizationId, from, to, ...rest } = filter
  const [wanted, period] = [Struct.pick(filter, ...traits), { organizationId, from, to }]
  const hasOwnIndex = Object.values(Struct.omit(rest, ...traits)).some(isGiven)
  if (hasOwnIndex || !Object.values(wanted).some(isGiven)) return direct()

  const nearby = select(
    (bind) => `(select * from countersign.entries as e where ${matching(bind, period)}
      ${inOrder(bind, { ...request, limit: nearestRows })}) as e where ${matching(bind, wanted)}`
  )

  /** Steps through the index from each shape to the next, and tries the filter on one entry of each. */
  const readShapes = () => {
    const { bind, values } = parameters()
    const first = `select ${shape} as shape, ${matching(bind, wanted)} as matches
      from countersign.entries as e where e.organization_id = ${bind(organizationId)}`
    return database.query<{ shape: string; matches: boolean | null }>(
      `with recursive shapes as (
         (${first} order by 1 limit 1)
         union all
         select next.* from shapes, lateral (${first} and ${shape} > shapes.shape order by 1 limit 1) as next
       ) select * from shapes limit ${mostShapes + 1}`,
      values
    )
  }

  const ofShapes = (shapes: ReadonlyArray<string>): Found =>
    select(
      (bind) => `unnest(${bind(shapes)}::uuid[]) as wanted (shape), lateral (
        select * from countersign.entries as e where ${shape} = wanted.shape and ${matching(bind, period)} ${inOrder(bind)}
      ) as e where true`
    )

  return Effect.gen(function* () {
    const found = yield* nearby
    if (found.length > rowsWanted(request)) return found
    const shapes = yield* readShapes()
    if (shapes.length > mostShapes) return yield* direct()
    return yield* ofShapes(shapes.flatMap((each) => (each.matches ? [each.shape] : [])))
  })
}
