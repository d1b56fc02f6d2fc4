// What staff do with standing approvals once votes have given them.
import { Access } from "@countersign/access"
import { type Change, combine, Journal, type Loaded, retryOnConflict } from "@countersign/ledger"
import {
  type Author,
  AuthorizationDenied,
  authorOf,
  type Caller,
  decoder,
  type InvalidInput,
  isPerson,
  NotFound,
  type Page,
  principalOf,
  type RequestContext,
  samePrincipal,
  traced,
  type Unavailable
} from "@countersign/model"
import type { StandingApproval } from "@countersign/model/shapes"
import { Database } from "@countersign/sql"
import { Effect } from "effect"
import { decodeRevokeStanding, type RevokeStandingInput } from "./ApprovalInput.js"
import { asOf } from "./Standing.js"
import { recordStanding } from "./StandingEntries.js"
import { listStanding, standingLookup, StandingQuery } from "./StandingStore.js"

export interface StandingMethods {
  readonly listStanding: (query?: StandingQuery) => Effect.Effect<Page<StandingApproval>, InvalidInput | Unavailable>
  /** Ends a standing approval for good. One that has already ended is returned as it is. */
  readonly revokeStanding: (
    context: RequestContext,
    input: RevokeStandingInput
  ) => Effect.Effect<StandingApproval, AuthorizationDenied | InvalidInput | NotFound | Unavailable>
}

/** It is empty unless the standing approval is active. */
export const revocation = (loaded: Loaded<StandingApproval>, author: Author, comment: string | null): Change =>
  loaded.state && asOf(loaded.state, loaded.now).status === "active"
    ? recordStanding(loaded, author, { _tag: "Revoked", used: loaded.state.used, comment })
    : combine()

const isHolder = ({ principalType: type, principalId: id }: StandingApproval, { actor }: Caller): boolean =>
  samePrincipal(principalOf(actor), { type, id })

const decodeQuery = decoder(StandingQuery, "query")

export const makeStandingMethods: Effect.Effect<StandingMethods, never, Database | Journal | Access> = Effect.gen(
  function* () {
    const [database, journal, access] = yield* Effect.all([Database, Journal, Access])

    const get = (id: string, { actor }: Caller): Effect.Effect<StandingApproval, NotFound | Unavailable> =>
      Effect.flatMap(journal.find(standingLookup, id), ({ state, now }) =>
        state?.organizationId === actor.organizationId
          ? Effect.succeed(asOf(state, now))
          : new NotFound({ message: `There is no standing approval ${id} in this organization.` })
      )

    const revoke = (input: RevokeStandingInput, by: Caller): ReturnType<StandingMethods["revokeStanding"]> =>
      Effect.gen(function* () {
        const { standingId, comment } = yield* decodeRevokeStanding(input)
        const standing = yield* get(standingId, by)
        if (!isPerson(by) && !isHolder(standing, by)) {
          const message = "Only a person, or the principal whose calls it serves, may revoke a standing approval."
          return yield* new AuthorizationDenied({ reason: "NotRequester", message })
        }
        const append = Effect.flatMap(journal.find(standingLookup, standingId), (loaded) => {
          const change = revocation(loaded, authorOf(by), comment || null)
          return change.entries.length === 0 ? Effect.void : journal.commit(change)
        })
        // Without the lock that its uses take, a busy agent could win every race against its own revocation.
        yield* database.transaction(Effect.zipRight(database.lock(standing.targetKey), retryOnConflict(append)))
        return yield* get(standingId, by)
      })

    const heldBy = (input: RevokeStandingInput, caller: Caller): Effect.Effect<boolean, Unavailable> =>
      decodeRevokeStanding(input).pipe(
        Effect.flatMap(({ standingId }) => get(standingId, caller)),
        Effect.map((standing) => isHolder(standing, caller)),
        Effect.catchTag("NotFound", "InvalidInput", () => Effect.succeed(false))
      )

    return {
      listStanding: (query = {}) =>
        Effect.flatMap(decodeQuery(query), (decoded) => listStanding(database, decoded)).pipe(
          traced("ApprovalService.listStanding")
        ),
      revokeStanding: (context, input) =>
        access
          .perform(
            "standing.revoke",
            context,
            input,
            (by) => revoke(input, by),
            (caller) => heldBy(input, caller)
          )
          .pipe(traced("ApprovalService.revokeStanding"))
    }
  }
)
