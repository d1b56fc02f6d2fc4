import { endsOf, fold, idOfStream, type Loaded, type Lookup } from "@countersign/ledger"
import {
  Cursor,
  defaultOrganization,
  Identifier,
  maybe,
  type Page,
  pageFields,
  PrincipalType,
  type Timestamp,
  type Unavailable
} from "@countersign/model"
import { StandingApproval, StandingStatus } from "@countersign/model/shapes"
import { type DatabaseService, equalities, keyset, parameters, selectList, toPage } from "@countersign/sql"
import { Array, Effect, Schema } from "effect"
import { asOf, isStandingId } from "./Standing.js"
import { standingApprovals } from "./StandingEntries.js"

const endsOfStanding = (id: string): string => endsOf(`'${standingApprovals.kind}/' || ${id}`)

export const standingLookup: Lookup<Loaded<StandingApproval>> = {
  entries: endsOfStanding("wanted.key"),
  fold: (id, history) => fold(standingApprovals, id, history)
}

/** The active ones for a target key and a command key, with a space between them. The soonest to expire is first. */
export const activeStandingLookup: Lookup<ReadonlyArray<Loaded<StandingApproval>>> = {
  entries: `select ends.* from (
      select id from countersign.standing_approvals
      where target_key = split_part(wanted.key, ' ', 1) and status = 'active' and expires_at > statement_timestamp()
        and (narrowing = 'target' or command_key = split_part(wanted.key, ' ', 2))
      order by expires_at desc limit 20
    ) as active cross join lateral (${endsOfStanding("active.id")}) as ends`,
  fold: (_, { entries, now }) => {
    const order = ({ id, state }: Loaded<StandingApproval>): string => `${state?.expiresAt} ${id}`
    return Object.entries(Array.groupBy(entries, ({ stream }) => stream ?? ""))
      .map(([stream, own]) => fold(standingApprovals, idOfStream(stream), { entries: own, now }))
      .sort((a, b) => (order(a) < order(b) ? -1 : 1))
  }
}

const filters = {
  approvalId: maybe(Identifier),
  actionName: maybe(Identifier),
  targetType: maybe(Identifier),
  targetId: maybe(Identifier),
  principalType: maybe(PrincipalType),
  principalId: maybe(Identifier)
}

export const StandingQuery = Schema.Struct({
  ...filters,
  ...pageFields,
  status: maybe(StandingStatus),
  cursor: maybe(Cursor(isStandingId))
})
export type StandingQuery = typeof StandingQuery.Encoded

// What `asOf` says, for rows.
const status =
  "case when s.status = 'active' and s.expires_at <= statement_timestamp() then 'expired' else s.status end"

const columns = selectList("s", Object.keys(StandingApproval.omit("only").fields))
const decodeRow = Schema.decodeUnknownSync(StandingApproval)

export const listStanding = (
  database: DatabaseService,
  query: typeof StandingQuery.Type
): Effect.Effect<Page<StandingApproval>, Unavailable> => {
  const { bind, values } = parameters()
  const conditions = [
    `s.organization_id = ${bind(query.organizationId ?? defaultOrganization)}`,
    ...equalities(bind, "s", filters, query),
    ...(query.status ? [`${status} = ${bind(query.status)}`] : [])
  ]
  return database
    .query<{ now: Timestamp }>(
      `select countersign.rfc3339(statement_timestamp()) as now, ${columns}, s.narrowing as "only"
       from countersign.standing_approvals as s
       where ${conditions.join(" and ")} ${keyset(bind, "s.granted_at", "s.id", query)}`,
      values
    )
    .pipe(
      Effect.map((rows) => rows.map((row) => asOf(decodeRow(row), row.now))),
      Effect.map((rows) => toPage(rows, query, ({ grantedAt, id }) => ({ time: grantedAt, id })))
    )
}
