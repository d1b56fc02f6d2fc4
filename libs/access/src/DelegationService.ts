import { Callers, type InOrganization, Journal, organizationOf, retryOnConflict, unwritten } from "@countersign/ledger"
import {
  admitCaller,
  type AuthorizationDenied,
  decoder,
  derivedId,
  Identifier,
  type InvalidInput,
  maybe,
  newId,
  NotFound,
  type Page,
  Principal,
  type RequestContext,
  DurationUpTo,
  Summary,
  traced,
  type Unavailable
} from "@countersign/model"
import type { Database } from "@countersign/sql"
import { Context, Effect, Layer, Schema } from "effect"
import { Access, accessLayer, type AccessService } from "./Access.js"
import { actUnder, type Chain, grantFor, mayNotRevoke, statusOf, usesLeft } from "./Chain.js"
import type { Delegation, Link } from "./Delegation.js"
import { DelegationQuery, DelegationStore, type LoadedChain, record } from "./DelegationStore.js"

export const GrantInput = Schema.Struct({
  to: Principal,
  /** Each must be one of the grantor's own. */
  scopes: Schema.Array(Identifier).pipe(Schema.maxItems(100)),
  /** The default is 24 hours, or what is left of the parent's. */
  lifetime: maybe(DurationUpTo("366 days")),
  /** How many calls may run. The default is what is left of the parent's, or no limit. */
  budget: maybe(Schema.Int.pipe(Schema.between(1, 2 ** 31 - 1))),
  /** The default is `direct`. */
  source: maybe(Identifier)
})
export type GrantInput = typeof GrantInput.Encoded

const RevokeInput = Schema.Struct({ delegationId: Identifier, comment: maybe(Summary) })
export type RevokeInput = typeof RevokeInput.Encoded

type ReadError = NotFound | InvalidInput | Unavailable

export interface DelegationServiceShape {
  /** Lends some of the caller's authority. If the caller acts under a delegation, the new one is its child. */
  readonly grant: (
    context: RequestContext,
    input: GrantInput
  ) => Effect.Effect<Delegation, AuthorizationDenied | InvalidInput | Unavailable>
  /** Stops the delegation and all of its descendants from their next call on. */
  readonly revoke: (
    context: RequestContext,
    input: RevokeInput
  ) => Effect.Effect<Delegation, AuthorizationDenied | ReadError>
  readonly get: (id: string, options?: InOrganization) => Effect.Effect<Delegation, ReadError>
  /** The delegation and those above it, from the root down. */
  readonly chain: (id: string, options?: InOrganization) => Effect.Effect<ReadonlyArray<Delegation>, ReadError>
  readonly list: (query?: DelegationQuery) => Effect.Effect<Page<Delegation>, InvalidInput | Unavailable>
}

/** Authority that one principal lends to another. Every change is an entry. */
export class DelegationService extends Context.Tag("countersign/DelegationService")<
  DelegationService,
  DelegationServiceShape
>() {}

const decodeGrant = decoder(GrantInput, "grant")
const decodeRevoke = decoder(RevokeInput, "revocation")
const decodeQuery = decoder(DelegationQuery, "query")

const view = (chain: Chain, now: string): Delegation => {
  const left = usesLeft(chain)
  return { ...(chain.at(-1) as Link), status: statusOf(chain, now), usesLeft: Number.isFinite(left) ? left : null }
}

const make = Effect.gen(function* () {
  const journal = yield* Journal
  const access = yield* Access
  const store = yield* DelegationStore

  const load = (id: string, options?: InOrganization): Effect.Effect<LoadedChain, ReadError> =>
    Effect.gen(function* () {
      const organizationId = yield* organizationOf(id, options)
      const loaded = yield* store.chain(id)
      if (loaded.links.at(-1)?.organizationId === organizationId) return loaded
      return yield* new NotFound({ message: `There is no delegation ${id} in this organization.` })
    })

  return DelegationService.of({
    grant: (context, input) =>
      access
        .perform("delegations.grant", context, input, (grantor) =>
          Effect.gen(function* () {
            const asked = yield* decodeGrant(input)
            const { links, now } = grantor.delegation
              ? yield* store.chain(grantor.delegation.id)
              : { links: [], now: yield* store.now }
            const grantedActionId = newId()
            const grant = yield* grantFor(grantor, links, asked, {
              id: `dlg_${derivedId(grantedActionId)}`,
              grantedActionId,
              grantedAt: now
            })
            const change = record(
              unwritten(grant.id, now),
              grantor,
              { _tag: "Granted", grant },
              links.at(-1)?.grantedActionId
            )
            yield* journal.commit(change)
            return view([...links, change.next.state as Link], now)
          }).pipe(retryOnConflict)
        )
        .pipe(traced("DelegationService.grant")),

    revoke: (context, input) =>
      access
        .perform("delegations.revoke", context, input, (caller) =>
          Effect.gen(function* () {
            const { delegationId, comment } = yield* decodeRevoke(input)
            const { links, streams, now } = yield* load(delegationId, { organizationId: caller.actor.organizationId })
            const refusal = mayNotRevoke(caller, links)
            if (refusal !== undefined) return yield* refusal
            const stream = streams.at(-1)
            if (stream?.state?.revokedAt !== null) return view(links, now)
            const { used, grantedActionId } = stream.state
            const change = record(
              stream,
              caller,
              { _tag: "Revoked", used, at: now, comment: comment || null },
              grantedActionId
            )
            yield* journal.commit(change)
            return view([...links.slice(0, -1), change.next.state as Link], now)
          }).pipe(
            // Calls that spend its budget write to the same stream. They back off when they lose, and a revocation must not.
            Effect.retry({ while: (error) => error._tag === "VersionConflict", times: 500 }),
            retryOnConflict
          )
        )
        .pipe(traced("DelegationService.revoke")),

    get: (id, options) => Effect.map(load(id, options), ({ links, now }) => view(links, now)),
    chain: (id, options) =>
      Effect.map(load(id, options), ({ links, now }) => links.map((_, at) => view(links.slice(0, at + 1), now))),
    list: (query = {}) => Effect.flatMap(decodeQuery(query), store.list).pipe(traced("DelegationService.list"))
  })
})

const callersLayer = Layer.effect(
  Callers,
  Effect.map(DelegationStore, (store) => ({
    admit: (context) =>
      Effect.flatMap(admitCaller(context), (caller) =>
        context.delegationId
          ? Effect.flatMap(store.chain(context.delegationId), ({ links, now }) =>
              actUnder(caller, links, context.scopes, now)
            )
          : Effect.succeed(caller)
      )
  }))
)

export const delegationsLayer: Layer.Layer<
  DelegationService | DelegationStore | Callers | Access | AccessService,
  never,
  Database | Journal
> = Layer.effect(DelegationService, make).pipe(
  Layer.provideMerge(accessLayer),
  Layer.provideMerge(callersLayer),
  Layer.provideMerge(DelegationStore.Default)
)
