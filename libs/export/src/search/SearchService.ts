import { entryColumns, EntryFilter, matching, positionOf } from "@countersign/ledger"
import {
  Cursor,
  decoder,
  defaultOrganization,
  type Entry,
  type InvalidInput,
  isUuid,
  maybe,
  ownWords,
  type Page,
  pageFields,
  type Timestamp,
  traced,
  type Unavailable
} from "@countersign/model"
import { type Bind, Database, keyset, parameters, toPage } from "@countersign/sql"
import { Context, Effect, Layer, Schema } from "effect"
import { searchName } from "./SearchExporter.js"
import { tsqueryOf } from "./Words.js"

const longestText = 4096

const SearchQuery = Schema.Struct({
  /** Every word must be in the entry. One that ends in `*` is a prefix. Nothing else has a meaning. */
  text: Schema.String.pipe(
    Schema.filter(({ length }) => length <= longestText || ownWords(`is longer than ${longestText} characters`))
  ),
  ...EntryFilter.fields,
  ...pageFields,
  cursor: maybe(Cursor(isUuid))
})
export type SearchQuery = typeof SearchQuery.Encoded
type Query = typeof SearchQuery.Type

export interface SearchPage extends Page<Entry> {
  /** Null when the organization's every entry is indexed. Otherwise the time from which entries may be missing. */
  readonly behindSince: Timestamp | null
}

export interface SearchServiceShape {
  /** Entries of one organization by the words of their summaries, action names and identifiers, newest first. */
  readonly search: (query: SearchQuery) => Effect.Effect<SearchPage, InvalidInput | Unavailable>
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

const decodeQuery = decoder(SearchQuery, "query")

const make = Effect.map(Database, (database): SearchServiceShape => {
  const run = <Row>(statement: (bind: Bind) => string): Effect.Effect<ReadonlyArray<Row>, Unavailable> => {
    const { bind, values } = parameters()
    return database.query<Row>(statement(bind), values)
  }

  const find = (query: Query, words: string): Effect.Effect<Page<Entry>, Unavailable> =>
    Effect.gen(function* () {
      const near = yield* run<Entry>((bind) => {
        const hasWords = `(select words @@ ${bind(words)}::tsquery from countersign.search_words where entry_id = r.id)`
        return pageOf(bind, query, candidates(bind, query), hasWords)
      })
      const page = toPage(near, query, positionOf)
      if (page.nextCursor !== null) return page
      const beyond = yield* run((bind) => `select from (${candidates(bind, query)}) as r offset ${nearestRows}`)
      if (beyond.length === 0) return page
      const far = yield* run<Entry>((bind) => pageOf(bind, query, indexHits(bind, query, words), matching(bind, query)))
      return toPage(far, query, positionOf)
    })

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

  return {
    search: (input) =>
      Effect.gen(function* () {
        const query = yield* decodeQuery(input)
        const organizationId = query.organizationId ?? defaultOrganization
        const words = tsqueryOf(query.text)
        // Asked first, so that an index that catches up meanwhile cannot vouch for a page that it was not part of.
        const behind = yield* behindSince(organizationId)
        const page = words ? yield* find({ ...query, organizationId }, words) : { data: [], nextCursor: null }
        return { ...page, behindSince: behind }
      }).pipe(traced("SearchService.search"))
  }
})

/** Full-text search over entries. The worker keeps its index. */
export class SearchService extends Context.Tag("countersign/SearchService")<SearchService, SearchServiceShape>() {}

export const searchLayer: Layer.Layer<SearchService, never, Database> = Layer.effect(SearchService, make)
