import { Journal, type Loaded } from "@countersign/ledger"
import {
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
import { Approval, ApprovalStatus, asOf } from "./Approval.js"
import { requestLookup } from "./Lookups.js"

const filters = {
  actionName: maybe(Identifier),
  targetType: maybe(Identifier),
  targetId: maybe(Identifier),
  requestedByPrincipalType: maybe(PrincipalType),
  requestedByPrincipalId: maybe(Identifier),
  assignee: maybe(Identifier)
}

export const ApprovalQuery = Schema.Struct({
  ...filters,
  ...pageFields,
  status: maybe(ApprovalStatus),
  cursor: maybe(Cursor(isAuthorityId))
})
export type ApprovalQuery = typeof ApprovalQuery.Encoded

// What `asOf` says, for rows.
const lapsed = "(a.status in ('pending', 'approved') and a.used_at is null and a.expires_at <= statement_timestamp())"

const columns = selectList("a", Object.keys(Approval.fields))
const decodeRow = Schema.decodeUnknownSync(Approval)

export class ApprovalStore extends Effect.Service<ApprovalStore>()("countersign/ApprovalStore", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal

    const load = (id: string): Effect.Effect<Loaded<Approval>, Unavailable> => journal.find(requestLookup, id)

    const list = (query: typeof ApprovalQuery.Type): Effect.Effect<Page<Approval>, Unavailable> => {
      const { bind, values } = parameters()
      const conditions = [
        `a.organization_id = ${bind(query.organizationId ?? defaultOrganization)}`,
        ...equalities(bind, "a", filters, query)
      ]
      if (query.status === "expired") conditions.push(`(a.status = 'expired' or ${lapsed})`)
      else if (query.status) conditions.push(`a.status = ${bind(query.status)} and not ${lapsed}`)
      return database
        .query<{ now: Timestamp }>(
          `select countersign.rfc3339(statement_timestamp()) as now, ${columns} from countersign.approvals as a
           where ${conditions.join(" and ")} ${keyset(bind, "a.requested_at", "a.id", query)}`,
          values
        )
        .pipe(
          Effect.map((rows) => rows.map((row) => asOf(decodeRow(row), row.now))),
          Effect.map((rows) => toPage(rows, query, ({ requestedAt, id }) => ({ time: requestedAt, id })))
        )
    }

    return { load, list }
  })
}) {}
