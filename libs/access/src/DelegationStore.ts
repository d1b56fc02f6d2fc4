import {
  advance,
  type Advanced,
  endsOf,
  entriesOf,
  fold,
  Journal,
  type Loaded,
  type Lookup,
  type Projection,
  streamOf
} from "@countersign/ledger"
import {
  authorOf,
  type Caller,
  Cursor,
  defaultOrganization,
  Identifier,
  isAuthorityId,
  maybe,
  type Page,
  pageFields,
  PrincipalType,
  type Timestamp,
  type Unavailable
} from "@countersign/model"
import { Database, equalities, keyset, parameters, selectList, toPage } from "@countersign/sql"
import { Effect, Schema } from "effect"
import type { Chain } from "./Chain.js"
import { type Delegation, DelegationShape, DelegationStatus, Event, evolve, Link } from "./Delegation.js"

export const delegations: Projection<Link, Event> = {
  kind: "delegation",
  table: "delegations",
  decode: Schema.decodeUnknownSync(Event),
  evolve,
  toRow: (link) => link
}

export const record = (
  loaded: Loaded<Link>,
  caller: Caller,
  event: Event,
  causationActionId?: string
): Advanced<Link> => {
  const grant = event._tag === "Granted" ? event.grant : (loaded.state as Link)
  const verb = event._tag.toLowerCase()
  return advance(delegations, loaded, [
    {
      event,
      ...authorOf(caller),
      id: event._tag === "Granted" ? grant.grantedActionId : null,
      actionName: `countersign.delegation.${verb}`,
      actionKind: event._tag === "Granted" ? "create" : "update",
      summary: `Delegation to ${grant.childPrincipalType}:${grant.childPrincipalId} ${verb}`,
      targetType: "delegation",
      targetId: grant.id,
      causationActionId
    }
  ])
}

const filters = {
  rootPrincipalType: maybe(PrincipalType),
  rootPrincipalId: maybe(Identifier),
  parentPrincipalType: maybe(PrincipalType),
  parentPrincipalId: maybe(Identifier),
  childPrincipalType: maybe(PrincipalType),
  childPrincipalId: maybe(Identifier),
  source: maybe(Identifier)
}

export const DelegationQuery = Schema.Struct({
  ...filters,
  ...pageFields,
  status: maybe(DelegationStatus),
  /** Each of its words must be part of the id, a principal, a scope or the source, in any case. */
  text: maybe(Identifier),
  cursor: maybe(Cursor(isAuthorityId))
})
export type DelegationQuery = typeof DelegationQuery.Encoded

// What `statusOf` says, for rows.
const status = `(
  select case when bool_or(link.revoked_at is not null) then 'revoked'
    when bool_or(link.expires_at <= statement_timestamp()) then 'expired'
    when bool_or(link.used >= link.budget) then 'exhausted' else 'active' end
  from countersign.delegations as link where link.id = any(d.ancestor_ids || d.id))`

// What `usesLeft` says.
const usesLeft = `(
  select min(link.budget - link.used) from countersign.delegations as link where link.id = any(d.ancestor_ids || d.id))`

const searched = `lower(concat_ws(' ', d.id collate "default", d.source, array_to_string(d.scopes, ' '),
  ${["root", "parent", "child"].map((who) => `concat(d.${who}_principal_type, ':', d.${who}_principal_id)`).join(", ")}))`

const decodeRow = Schema.decodeUnknownSync(DelegationShape)

export interface LoadedChain {
  readonly links: Chain
  readonly streams: ReadonlyArray<Loaded<Link>>
  readonly now: Timestamp
}

const linkStream = (id: string): string => `'${delegations.kind}/' || ${id}`

/** A delegation and those above it. It has no links when there is no such delegation. */
export const chainLookup: Lookup<LoadedChain> = {
  entries: `select ends.* from (
      select wanted.key union all
      select jsonb_array_elements_text(event #> '{grant,ancestorIds}')
      from (${entriesOf(linkStream("wanted.key"))} and stream_version = 1) as granted
    ) as link (id) cross join lateral (${endsOf(linkStream("link.id"))}) as ends`,
  fold: (id, { entries, now }) => {
    const link = (each: string): Loaded<Link> =>
      fold(delegations, each, { now, entries: entries.filter(({ stream }) => stream === streamOf(delegations, each)) })
    const leaf = link(id)
    return chainOf([...(leaf.state?.ancestorIds ?? []).map(link), leaf], now)
  }
}

export const chainOf = (streams: ReadonlyArray<Loaded<Link>>, now: Timestamp): LoadedChain => {
  const links = streams.flatMap(({ state }) => state ?? [])
  return { links: links.length === streams.length ? links : [], streams, now }
}

/** The links whose uses are counted. */
export const budgetsOf = ({ streams }: LoadedChain): ReadonlyArray<Loaded<Link>> =>
  streams.filter(({ state }) => state?.budget)

/** One use of a budget. It goes into the statement of the claim, so two calls cannot both spend the last. */
export const spend = (budget: Loaded<Link>, caller: Caller, claimId: string): Advanced<Link> =>
  record(budget, caller, { _tag: "Used", used: (budget.state as Link).used + 1 }, claimId)

export class DelegationStore extends Effect.Service<DelegationStore>()("countersign/DelegationStore", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal

    const chain = (id: string): Effect.Effect<LoadedChain, Unavailable> => journal.find(chainLookup, id)

    const list = (query: typeof DelegationQuery.Type): Effect.Effect<Page<Delegation>, Unavailable> => {
      const { bind, values } = parameters()
      const conditions = [
        `d.organization_id = ${bind(query.organizationId ?? defaultOrganization)}`,
        ...equalities(bind, "d", filters, query),
        ...(query.text?.match(/\S+/g) ?? []).map((word) => `strpos(${searched}, lower(${bind(word)})) > 0`),
        ...(query.status ? [`${status} = ${bind(query.status)}`] : [])
      ]
      return database
        .query(
          `select ${selectList("d", Object.keys(Link.fields))}, ${status} as status, ${usesLeft} as "usesLeft"
           from countersign.delegations as d
           where ${conditions.join(" and ")} ${keyset(bind, "d.granted_at", "d.id", query)}`,
          values
        )
        .pipe(
          Effect.map((rows) =>
            toPage(
              rows.map((row) => decodeRow(row)),
              query,
              ({ grantedAt, id }) => ({ time: grantedAt, id })
            )
          )
        )
    }

    const now = Effect.map(journal.load([]), (snapshot) => snapshot.now)

    return { chain, list, now }
  })
}) {}
