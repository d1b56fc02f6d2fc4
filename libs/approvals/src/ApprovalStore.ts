import { entriesOf, fold, idOfStream, Journal, type Loaded, type Lookup, streamOf } from "@countersign/ledger"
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
import { approvals } from "./ApprovalEntries.js"
import { approvalIdOf } from "./Validation.js"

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

const newestKey = (commandKey: string): string => `${commandKey} ${approvalIdOf(commandKey, 1)}`

/** The newest request for a command, or the empty stream where its first would go. */
const newestRequest: Lookup<Loaded<Approval>> = {
  entries: entriesOf(`'${approvals.kind}/' || coalesce(
    (select id from countersign.approvals where command_key = split_part(wanted.key, ' ', 1) order by generation desc limit 1),
    split_part(wanted.key, ' ', 2))`),
  fold: (key, history) =>
    fold(approvals, idOfStream(history.entries[0]?.stream ?? key.slice(key.indexOf(" ") + 1)), history)
}

export class ApprovalStore extends Effect.Service<ApprovalStore>()("countersign/ApprovalStore", {
  effect: Effect.gen(function* () {
    const database = yield* Database
    const journal = yield* Journal

    const load = (id: string): Effect.Effect<Loaded<Approval>, Unavailable> =>
      Effect.map(journal.read(streamOf(approvals, id)), (history) => fold(approvals, id, history))

    const latest = (commandKey: string): Effect.Effect<Loaded<Approval>, Unavailable> =>
      journal.find(newestRequest, newestKey(commandKey))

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

    return { load, latest, list }
  })
}) {}
