import { type Delegation, DelegationService } from "@countersign/access"
import { type Approval, ApprovalService } from "@countersign/approvals"
import { entryColumns, type InOrganization, LedgerStore } from "@countersign/ledger"
import {
  type Entry,
  type InvalidInput,
  isAuthorityId,
  type NotFound,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Context, Effect, Layer } from "effect"

export interface Explanation {
  readonly entry: Entry
  /** The chain that it ran under, from the root down. Empty if its principal acted in their own right. */
  readonly delegations: ReadonlyArray<Delegation>
  /** With its votes. */
  readonly approval: Approval | null
  /** The entries that led to it by `causationActionId`, nearest first, and at most 64. */
  readonly causes: ReadonlyArray<Entry>
}

/** Answers why an entry happened, and on whose authority. */
export class Provenance extends Context.Tag("countersign/Provenance")<
  Provenance,
  {
    readonly explain: (
      entryId: string,
      options?: InOrganization
    ) => Effect.Effect<Explanation, NotFound | InvalidInput | Unavailable>
  }
>() {}

// A recorded entry may name any text as its cause, so only what is a UUID is cast.
const causes = `
  with recursive cause (id, next, depth) as (
    select id, causation_action_id, 0 from countersign.entries where id = $1
    union all
    select e.id, e.causation_action_id, depth + 1 from cause join countersign.entries as e
      on e.id = case when cause.next ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' then cause.next::uuid end
    where e.organization_id = $2 and depth < 64
  )
  select ${entryColumns} from cause join countersign.entries as e using (id) where depth > 0 order by depth`

/** A recorded entry may carry another system's ids, which are not ours to explain. */
const ours = (id: string | null): id is string => id !== null && isAuthorityId(id)

export const provenanceLayer: Layer.Layer<
  Provenance,
  never,
  Database | LedgerStore | ApprovalService | DelegationService
> = Layer.effect(
  Provenance,
  Effect.map(
    Effect.all([Database, LedgerStore, ApprovalService, DelegationService]),
    ([database, ledger, approvals, delegations]) => ({
      explain: (entryId, options) =>
        Effect.gen(function* () {
          const entry = yield* ledger.get(entryId, options)
          return {
            entry,
            delegations: ours(entry.delegationId) ? yield* delegations.chain(entry.delegationId, options) : [],
            approval: ours(entry.approvalId) ? yield* approvals.get(entry.approvalId, options) : null,
            causes: yield* database.query<Entry>(causes, [entry.id, entry.organizationId])
          }
        }).pipe(traced("Provenance.explain"))
    })
  )
)
