import {
  advance,
  type Advanced,
  type Change,
  combine,
  fold,
  Journal,
  type Loaded,
  type Projection,
  streamOf
} from "@countersign/ledger"
import {
  type AuthorizationDenied,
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
import { type Chain, ended } from "./Chain.js"
import { type Delegation, DelegationStatus, Event, evolve, Link } from "./Delegation.js"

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
      ...authorOf(caller),
      id: event._tag === "Granted" ? grant.grantedActionId : null,
      actionName: `countersign.delegation.${verb}`,
      actionKind: event._tag === "Granted" ? "create" : "update",
      summary: `Delegation to ${grant.childPrincipalType}:${grant.childPrincipalId} ${verb}`,
      targetType: "delegation",
      targetId: grant.id,
      causationActionId,
      event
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
  cursor: maybe(Cursor(isAuthorityId))
})
export type DelegationQuery = typeof DelegationQuery.Encoded

// What `statusOf` says, for rows.
const status = `(
  select case when bool_or(link.revoked_at is not null) then 'revoked'
    when bool_or(link.expires_at <= statement_timestamp()) then 'expired'
    when bool_or(link.used >= link.budget) then 'exhausted' else 'active' end
  from countersign.delegations as link where link.id = any(d.ancestor_ids || d.id))`

const decodeRow = Schema.decodeUnknownSync(Schema.Struct({ ...Link.fields, status: DelegationStatus }))

export interface LoadedChain {
  readonly links: Chain
  readonly streams: ReadonlyArray<Loaded<Link>>
  readonly now: Timestamp
}

export class DelegationStore extends Effect.Service<DelegationStore>()("countersign/DelegationStore", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal

    const load = (ids: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<Loaded<Link>>, Unavailable> =>
      Effect.map(journal.ends(ids.map((id) => streamOf(delegations, id))), (historyOf) =>
        ids.map((id) => fold(delegations, id, historyOf(streamOf(delegations, id))))
      )

    /** Has no links when there is no such delegation. */
    const chain = (id: string): Effect.Effect<LoadedChain, Unavailable> =>
      Effect.gen(function* () {
        const [leaf] = (yield* load([id])) as readonly [Loaded<Link>]
        const ancestorIds = leaf.state?.ancestorIds ?? []
        const streams = [...(ancestorIds.length > 0 ? yield* load(ancestorIds) : []), leaf]
        const links = streams.flatMap(({ state }) => state ?? [])
        return { links: links.length === streams.length ? links : [], streams, now: leaf.now }
      })

    /**
     * Checks the caller's chain once more, and gives the change that spends one use of every budget on it. That goes
     * into the statement that starts the command, so two calls cannot both spend the last use.
     */
    const spend = (caller: Caller): Effect.Effect<(preflightId: string) => Change, AuthorizationDenied | Unavailable> =>
      Effect.gen(function* () {
        if (caller.delegation === null) return () => combine()
        const { links, streams, now } = yield* chain(caller.delegation.id)
        const refusal = ended(links, now)
        if (refusal !== undefined) return yield* refusal
        return (preflightId: string) =>
          combine(
            ...streams.flatMap((loaded) =>
              loaded.state?.budget
                ? record(loaded, caller, { _tag: "Used", used: loaded.state.used + 1 }, preflightId)
                : []
            )
          )
      })

    const list = (query: typeof DelegationQuery.Type): Effect.Effect<Page<Delegation>, Unavailable> => {
      const { bind, values } = parameters()
      const conditions = [
        `d.organization_id = ${bind(query.organizationId ?? defaultOrganization)}`,
        ...equalities(bind, "d", filters, query),
        ...(query.status ? [`${status} = ${bind(query.status)}`] : [])
      ]
      return database
        .query(
          `select ${selectList("d", Object.keys(Link.fields))}, ${status} as status from countersign.delegations as d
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

    const now = Effect.map(journal.ends([]), (historyOf) => historyOf("").now)

    return { chain, spend, list, now }
  })
}) {}
