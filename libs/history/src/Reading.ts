// Recorded calls with their inputs. The reading is on the record before the first of them is read.
import { Access, scopes } from "@countersign/access"
import { EntryFilter, type Journal, tail } from "@countersign/ledger"
import {
  type AuthorizationDenied,
  decoder,
  type EntryStatus,
  Identifier,
  type InvalidInput,
  maybe,
  type RequestContext,
  type Timestamp,
  type Unavailable
} from "@countersign/model"
import { discloseInputs, Payloads, type Retained } from "@countersign/payloads"
import { matches } from "@countersign/rules"
import { Database } from "@countersign/sql"
import { Array, Chunk, Effect, type Either, Schema, Stream } from "effect"
import { delegatorsOf, publishedActions } from "./Lookups.js"
import { type RecordedCall, type Sighting, sightingOf } from "./RecordedCall.js"

export const HistoryQuery = Schema.Struct({
  /** A name or a pattern. */
  action: maybe(Identifier),
  from: EntryFilter.fields.from,
  to: EntryFilter.fields.to,
  reasonCode: Identifier
})
export type HistoryQuery = typeof HistoryQuery.Encoded

export const decodeQuery: (query: unknown) => Either.Either<typeof HistoryQuery.Type, InvalidInput> = decoder(
  HistoryQuery,
  "query"
)

export type HistoryServices = Access | Database | Journal | Payloads
export type HistoryError = AuthorizationDenied | InvalidInput | Unavailable

export interface Reading<Beside> {
  readonly reasonCode: string
  /** For the record: a name or a pattern that covers all that is `wanted`. */
  readonly actionName: string | null
  readonly from: Timestamp | null
  readonly to: Timestamp | null
  readonly statuses: ReadonlyArray<EntryStatus>
  readonly wanted: (call: Sighting) => boolean
  /** Looks up whatever else is needed of a page. */
  readonly beside: (page: ReadonlyArray<Sighting>) => Effect.Effect<Beside, Unavailable, Database>
}

export const isOf = (pattern: string | null | undefined, { actionName }: Sighting): boolean =>
  matches(pattern ?? "*", actionName)

/** How many inputs are in memory at once. Each may take 8 MiB. */
const groupSize = 16

/** Oldest first, a few at a time. It needs the scope to read payloads. */
export const readCalls = <Beside>(
  context: RequestContext,
  { reasonCode, actionName, from, to, statuses, wanted, beside }: Reading<Beside>
): Stream.Stream<readonly [ReadonlyArray<RecordedCall>, Beside], HistoryError, HistoryServices> =>
  Effect.gen(function* () {
    const [access, database, { hasBucket }] = yield* Effect.all([Access, Database, Payloads])
    const [organizationId, readPage] = yield* access.perform("payloads.read", context, null, (caller) =>
      Effect.map(
        discloseInputs(caller, { reasonCode, decisionPolicy: scopes.payloads }, { actionName, from, to }),
        (reader) => [caller.actor.organizationId, reader] as const
      )
    )
    const actionOf = yield* publishedActions
    const filter = { organizationId, status: statuses, from, to }

    return Stream.chunks(tail(database, { after: undefined, filter, until: "present" })).pipe(
      Stream.flatMap((entries) =>
        Effect.gen(function* () {
          const page = Chunk.toReadonlyArray(entries).flatMap((entry) => {
            const call = sightingOf(entry)
            const action = call && wanted(call) && actionOf(call)
            return call && action ? { action, ...call } : []
          })
          const [reads, delegators, found] = yield* Effect.all(
            [
              readPage(page.map(({ reference }) => reference)),
              delegatorsOf(page.map(({ entry }) => entry)),
              beside(page)
            ],
            { concurrency: "unbounded" }
          )
          const withContents = (contents: Retained, call: (typeof page)[number]): RecordedCall => ({
            contents,
            delegators: delegators(call.entry),
            ...call
          })
          return Stream.mapEffect(Stream.fromIterable(Array.chunksOf(Array.zip(reads, page), groupSize)), (group) =>
            Effect.forEach(group, ([read, call]) => Effect.map(read, (contents) => withContents(contents, call)), {
              concurrency: hasBucket ? groupSize : 1
            }).pipe(Effect.map((calls) => [calls, found] as const))
          )
        }).pipe(Stream.unwrap)
      )
    )
  }).pipe(Stream.unwrap)
