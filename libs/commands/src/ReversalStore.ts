import {
  advance,
  fold,
  type InOrganization,
  Journal,
  LedgerStore,
  type Loaded,
  retryOnConflict,
  streamOf
} from "@countersign/ledger"
import {
  type AuthorizationDenied,
  authorOf,
  type Caller,
  type Entry,
  type InvalidInput,
  type NotFound,
  type Unavailable
} from "@countersign/model"
import { Effect } from "effect"
import { type Event, type Reversal, reversalFields, reversals, unrecordable } from "./Reversal.js"

export type ReadError = NotFound | InvalidInput | Unavailable

interface Original {
  readonly original: Entry
  readonly stream: Loaded<Reversal>
  readonly attestedFailures: number
}

/** Shared by the service and the providers. Only a provider may say that an outcome was attested. */
export class ReversalStore extends Effect.Service<ReversalStore>()("countersign/ReversalStore", {
  effect: Effect.gen(function* () {
    const journal = yield* Journal
    const ledger = yield* LedgerStore

    const load = (entryId: string, options: InOrganization | undefined): Effect.Effect<Original, ReadError> =>
      Effect.gen(function* () {
        const original = yield* ledger.get(entryId, options)
        const history = yield* journal.read(streamOf(reversals, original.id))
        const failures = history.entries.filter(({ event }) => event?.outcome === "failed" && event.attestedBy !== null)
        return { original, stream: fold(reversals, original.id, history), attestedFailures: failures.length }
      })

    const record = (
      entryId: string,
      caller: Caller,
      facts: Omit<Event, "_tag">
    ): Effect.Effect<Reversal, ReadError | AuthorizationDenied> =>
      Effect.gen(function* () {
        const { original, stream } = yield* load(entryId, { organizationId: caller.actor.organizationId })
        const refusal = unrecordable(original, stream.state)
        if (refusal !== undefined) return yield* refusal
        const change = advance(reversals, stream, [
          { ...authorOf(caller), ...reversalFields(original, { _tag: "Recorded", ...facts }) }
        ])
        yield* journal.commit(change)
        return change.next.state as Reversal
      }).pipe(retryOnConflict)

    return { load, record }
  })
}) {}
