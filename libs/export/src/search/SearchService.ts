import { Access, lacks, operations } from "@countersign/access"
import { entryColumns, Journal, matching, positionOf } from "@countersign/ledger"
import {
  type AuthorizationDenied,
  comparePositions,
  defaultOrganization,
  type Entry,
  type InvalidInput,
  type Page,
  type RequestContext,
  type Timestamp,
  traced,
  type Unavailable
} from "@countersign/model"
import { Payloads } from "@countersign/payloads"
import { type Bind, Database, type DatabaseService, keyset, parameters, rowsWanted, toPage } from "@countersign/sql"
import { Context, Effect, Layer } from "effect"
import { entriesById } from "./ById.js"
import { decodeQuery, type Query, type SearchQuery } from "./Query.js"
import { searchName } from "./SearchExporter.js"
import { type ScannedPage, withSummaries } from "./SummaryScan.js"
import { tsqueryOf } from "./Words.js"

export type { SearchQuery }

export interface SearchPage extends Page<Entry> {
  /** Null when the organization's every entry is indexed. Otherwise the time from which entries may be missing. */
  readonly behindSince: Timestamp | null
}

export interface SearchServiceShape {
  /** Entries of one organization by the words of their summaries, comments, reasons, names and ids, newest first. */
  readonly search: (query: SearchQuery) => Effect.Effect<SearchPage, InvalidInput | Unavailable>
  /**
   * The same in the caller's organization. For a caller who may read payloads, it also looks in the summaries of
   * calls, and that is recorded as a sensitive read.
   */
  readonly searchAs: (
    context: RequestContext,
    query: Omit<SearchQuery, "organizationId">
  ) => Effect.Effect<SearchPage & Pick<ScannedPage, "unsearched">, AuthorizationDenied | InvalidInput | Unavailable>
}

// The planner cannot tell a rare word from a common one, and the plan for either is ruinous for the other. So the
// nearest entries are tried one by one, which fills a page for a common word, and only then is the index asked.
const nearestRows = 2000

const candidates = (bind: Bind, query: Query): string =>
  `select e.id, e.occurred_at from countersign.entries as e
   where ${matching(bind, query)} ${keyset(bind, "e.occurred_at", "e.id", { ...query, limit: nearestRows })}`

const indexHits = (bind: Bind, query: Query, words: string): string => {
  const { organizationId, from, to, cursor, order } = query
  const [direction, beyond] = order === "asc" ? ["asc", ">"] : ["desc", "<"]
  return `select e.entry_id as id, e.occurred_at from countersign.search_words as e
    where e.words @@ ${bind(words)}::tsquery and ${matching(bind, { organizationId, from, to })}
      ${cursor ? `and (e.occurred_at, e.entry_id) ${beyond} (${bind(cursor.time)}, ${bind(cursor.id)})` : ""}
    order by e.occurred_at ${direction}, e.entry_id ${direction} offset 0`
}

/** `offset 0` keeps the look-up a loop over rows that are in order already, which ends when the page is full. */
const pageOf = (bind: Bind, query: Query, rows: string, condition: string): string =>
  `select ${entryColumns} from (${rows}) as r,
     lateral (select * from countersign.entries as e where e.id = r.id and ${condition} offset 0) as e
   where true ${keyset(bind, "r.occurred_at", "r.id", { ...query, cursor: null })}`

const run = <Row>(
  database: DatabaseService,
  statement: (bind: Bind) => string
): Effect.Effect<ReadonlyArray<Row>, Unavailable> => {
  const { bind, values } = parameters()
  return database.query<Row>(statement(bind), values)
}

/** One more than a page holds, if there are that many. */
const byWords = (
  database: DatabaseService,
  query: Query,
  words: string
): Effect.Effect<ReadonlyArray<Entry>, Unavailable> =>
  Effect.gen(function* () {
    const near = yield* run<Entry>(database, (bind) => {
      const hasWords = `(select words @@ ${bind(words)}::tsquery from countersign.search_words where entry_id = r.id)`
      return pageOf(bind, query, candidates(bind, query), hasWords)
    })
    if (near.length > rowsWanted(query)) return near
    const beyond = yield* run(database, (bind) => `select from (${candidates(bind, query)}) as r offset ${nearestRows}`)
    if (beyond.length === 0) return near
    return yield* run<Entry>(database, (bind) =>
      pageOf(bind, query, indexHits(bind, query, words), matching(bind, query))
    )
  })

const find = (database: DatabaseService, query: Query, words: string): Effect.Effect<Page<Entry>, Unavailable> =>
  Effect.gen(function* () {
    const { bind, values } = parameters()
    const own = entriesById(bind, query)
    const hits = [
      ...(yield* byWords(database, query, words)),
      ...(own ? yield* database.query<Entry>(own, values) : [])
    ]
    const rows = [...new Map(hits.map((entry) => [entry.id, entry])).values()].sort(
      (a, b) => comparePositions(positionOf(a), positionOf(b)) * (query.order === "asc" ? 1 : -1)
    )
    return toPage(rows, query, positionOf)
  })

type Needs = Database | Journal | Payloads

const make = Effect.gen(function* () {
  const [database, access] = yield* Effect.all([Database, Access])
  const services = Context.pick(Database, Journal, Payloads)(yield* Effect.context<Needs>())

  const behindSince = (organizationId: string): Effect.Effect<Timestamp | null, Unavailable> =>
    database
      .query<{ time: Timestamp }>(
        `select countersign.rfc3339(e.occurred_at) as time from countersign.entries as e
         where e.organization_id = $1 and (e.occurred_at, e.id) > (
           coalesce((select occurred_at from countersign.checkpoints where name = $2), '-infinity'),
           (select entry_id from countersign.checkpoints where name = $2)
         ) order by e.occurred_at, e.id limit 1`,
        [organizationId, searchName]
      )
      .pipe(Effect.map(([first]) => first?.time ?? null))

  const inIndex = (query: Query & { readonly organizationId: string }): Effect.Effect<SearchPage, Unavailable> =>
    Effect.gen(function* () {
      const words = tsqueryOf(query.text)
      // Asked first, so that an index that catches up meanwhile cannot vouch for a page that it was not part of.
      const behind = yield* behindSince(query.organizationId)
      const page = words ? yield* find(yield* database.reader, query, words) : { data: [], nextCursor: null }
      return { ...page, behindSince: behind }
    })

  return SearchService.of({
    search: (input) =>
      decodeQuery(input).pipe(
        Effect.flatMap((query) => inIndex({ ...query, organizationId: query.organizationId ?? defaultOrganization })),
        traced("SearchService.search")
      ),
    searchAs: (context, input) =>
      access
        .perform("entries.search", context, input, (caller) =>
          Effect.gen(function* () {
            const query = { ...(yield* decodeQuery(input)), organizationId: caller.actor.organizationId }
            const page = yield* inIndex(query)
            const reads = tsqueryOf(query.text) !== undefined && !lacks(caller, operations["payloads.read"])
            return { ...page, ...(reads ? yield* withSummaries(caller, query, page) : { unsearched: null }) }
          })
        )
        .pipe(Effect.provide(services), traced("SearchService.searchAs"))
  })
})

/** Full-text search over entries. The worker keeps its index. */
export class SearchService extends Context.Tag("countersign/SearchService")<SearchService, SearchServiceShape>() {}

export const searchLayer: Layer.Layer<SearchService, never, Needs | Access> = Layer.effect(SearchService, make)
