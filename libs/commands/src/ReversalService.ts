import { Access, lacks } from "@countersign/access"
import { type InOrganization, type Journal, LedgerStore } from "@countersign/ledger"
import {
  type AuthorizationDenied,
  decoder,
  Identifier,
  maybe,
  type RequestContext,
  Summary,
  traced
} from "@countersign/model"
import { Context, Effect, Layer, Schema } from "effect"
import { type Reversal, ReversalOutcome, scopesToRecord } from "./Reversal.js"
import { type ReadError, ReversalStore } from "./ReversalStore.js"

export const ReversalInput = Schema.Struct({
  /** The entry of the action that was reversed. */
  entryId: Identifier,
  outcome: ReversalOutcome,
  comment: maybe(Summary)
})
export type ReversalInput = typeof ReversalInput.Encoded

export interface ReversalServiceShape {
  /**
   * Records the outcome of a reversal that the caller has already run. It reverses nothing itself. Inside the
   * transaction of that reversal, the two commit together. Nothing can follow a `full` one. A tool call's
   * entry needs the scope `action-ledger:operate`; one that another principal recorded, that or `record-on-behalf`.
   */
  readonly record: (
    context: RequestContext,
    input: ReversalInput
  ) => Effect.Effect<Reversal, ReadError | AuthorizationDenied>
  /** Null when no reversal of the entry has been recorded. */
  readonly get: (entryId: string, options?: InOrganization) => Effect.Effect<Reversal | null, ReadError>
}

export class ReversalService extends Context.Tag("countersign/ReversalService")<
  ReversalService,
  ReversalServiceShape
>() {}

const decodeInput = decoder(ReversalInput, "reversal")

export const reversalsLayer: Layer.Layer<ReversalService | ReversalStore, never, Journal | Access | LedgerStore> =
  Layer.effect(
    ReversalService,
    Effect.map(Effect.all([ReversalStore, Access, LedgerStore]), ([store, access, ledger]): ReversalServiceShape => ({
      record: (context, input) =>
        access
          .perform("reversals.record", context, input, (caller) =>
            Effect.gen(function* () {
              const { entryId, outcome, comment } = yield* decodeInput(input)
              const original = yield* ledger.get(entryId, { organizationId: caller.actor.organizationId })
              const anyOf = scopesToRecord(caller, original)
              const refusal = anyOf.length > 0 && lacks(caller, { anyOf, evenIfTrusted: "scope" })
              if (refusal) return yield* refusal
              return yield* store.record(entryId, caller, {
                outcome,
                comment: comment || null,
                attestedBy: null,
                attemptActionId: null
              })
            })
          )
          .pipe(traced("ReversalService.record")),
      get: (entryId, options) => Effect.map(store.load(entryId, options), ({ stream }) => stream.state ?? null)
    }))
  ).pipe(Layer.provideMerge(ReversalStore.Default))
