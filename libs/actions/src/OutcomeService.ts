import { Access } from "@countersign/access"
import { retakeApproval } from "@countersign/approvals"
import {
  advance,
  combine,
  entryColumns,
  fold,
  idOfStream,
  Journal,
  LedgerStore,
  positionOf,
  retryOnConflict,
  streamOf
} from "@countersign/ledger"
import {
  addDuration,
  AuthorizationDenied,
  authorOf,
  ConfirmationRequired,
  Cursor,
  decoder,
  defaultOrganization,
  type Entry,
  Identifier,
  type InProgress,
  type InvalidInput,
  isPerson,
  isUuid,
  maybe,
  type NotFound,
  ownWords,
  type Page,
  pageFields,
  type RequestContext,
  Summary,
  systemActor,
  type Timestamp,
  traced,
  type Unavailable
} from "@countersign/model"
import { Database, keyset, parameters, toPage } from "@countersign/sql"
import { Context, Effect, Layer, Schema } from "effect"
import { markedUnknown, openClaims, resolved } from "./Command.js"
import { recountLimits } from "./Limits.js"
import { checkResolvable } from "./Resolution.js"

/** The claim of an outside effect that passed its deadline, or lost its connection, without an outcome. */
export interface UnresolvedAction extends Entry {
  readonly deadline: Timestamp
}

const UnresolvedQuery = Schema.Struct({ ...pageFields, cursor: maybe(Cursor(isUuid)) })
export type UnresolvedQuery = typeof UnresolvedQuery.Encoded

export const ResolveInput = Schema.Struct({
  /** The claim, or the entry of its failure. */
  entryId: Identifier,
  /** Only `did_not_happen` lets the command run again. */
  outcome: Schema.Literal("happened", "did_not_happen"),
  /** How you know. It stays in the ledger for good. */
  reason: Summary.pipe(Schema.filter((text) => text.trim() !== "" || ownWords("must say how the outcome is known"))),
  confirmed: maybe(Schema.Boolean)
})
export type ResolveInput = typeof ResolveInput.Encoded

export interface OutcomeServiceShape {
  readonly unresolved: (query?: UnresolvedQuery) => Effect.Effect<Page<UnresolvedAction>, InvalidInput | Unavailable>
  /**
   * Records what a person found to have happened to an outside effect whose outcome is unknown or a failure, and returns
   * that entry. It needs `confirmed: true`, and is final.
   */
  readonly resolve: (
    context: RequestContext,
    input: ResolveInput
  ) => Effect.Effect<
    Entry,
    NotFound | InProgress | AuthorizationDenied | ConfirmationRequired | InvalidInput | Unavailable
  >
}

/** Outside effects whose outcome is not known, and what operators find out about them. */
export class OutcomeService extends Context.Tag("countersign/OutcomeService")<OutcomeService, OutcomeServiceShape>() {}

const overdue = `countersign.dispatches as d join countersign.entries as e on e.id = d.entry_id
  where (d.marked or e.occurred_at + d.deadline_millis * interval '1 millisecond' <= statement_timestamp())`

/** In every organization. */
export const countUnresolved: Effect.Effect<number, Unavailable, Database> = Database.pipe(
  Effect.flatMap(({ one }) => one<{ count: number }>(`select count(*)::integer as count from ${overdue}`)),
  Effect.map(({ count }) => count)
)

const sweepRows = 100

/** Puts on record each claim that has passed its deadline. Any number of workers may do so at once. */
export const markOverdue: Effect.Effect<void, Unavailable, Database | Journal> = Effect.gen(function* () {
  const database = yield* Database
  const journal = yield* Journal
  const mark = (claim: Entry): Effect.Effect<void, Unavailable> =>
    Effect.flatMap(journal.read(claim.stream as string), (history) => {
      const stream = fold(openClaims, idOfStream(claim.stream as string), history)
      if (stream.state?.entryId !== claim.id || stream.state.marked) return Effect.void
      if (history.now < addDuration(claim.occurredAt, stream.state.deadlineMillis)) return Effect.void
      const entry = markedUnknown(claim, systemActor(claim.organizationId), "passed its deadline")
      return journal.commit(advance(openClaims, stream, [entry]))
    }).pipe(retryOnConflict)

  for (let after = ""; ;) {
    const claims = yield* database.query<Entry>(
      `select ${entryColumns} from ${overdue} and not d.marked and d.id > $1 and e.stream = 'command/' || d.id order by d.id limit ${sweepRows}`,
      [after]
    )
    yield* Effect.forEach(claims, mark, { discard: true })
    if (claims.length < sweepRows) return
    after = idOfStream(claims.at(-1)?.stream as string)
  }
})

const decodeQuery = decoder(UnresolvedQuery, "query")
const decodeResolve = decoder(ResolveInput, "resolution")

const make = Effect.gen(function* () {
  const database = yield* Database
  const journal = yield* Journal
  const access = yield* Access
  const ledger = yield* LedgerStore

  return OutcomeService.of({
    unresolved: (input = {}) =>
      Effect.gen(function* () {
        const query = yield* decodeQuery(input)
        const { bind, values } = parameters()
        const claims = yield* database.query<Entry & { deadlineMillis: number }>(
          `select ${entryColumns}, d.deadline_millis::float8 as "deadlineMillis" from ${overdue} and e.organization_id = ${bind(query.organizationId ?? defaultOrganization)}
           ${keyset(bind, "e.occurred_at", "e.id", query)}`,
          values
        )
        return toPage(
          claims.map(({ deadlineMillis, ...claim }) => ({
            ...claim,
            deadline: addDuration(claim.occurredAt, deadlineMillis)
          })),
          query,
          positionOf
        )
      }).pipe(traced("OutcomeService.unresolved")),

    resolve: (context, input) =>
      access
        .perform("outcomes.resolve", context, input, (caller) =>
          Effect.gen(function* () {
            const { entryId, outcome, reason, confirmed } = yield* decodeResolve(input)
            if (!isPerson(caller)) {
              return yield* new AuthorizationDenied({
                reason: "NotAUser",
                message: "Only a person may resolve an outcome, and not under a delegation."
              })
            }
            if (confirmed !== true) {
              return yield* new ConfirmationRequired({
                message: "A resolution is final. Send it again with confirmed: true."
              })
            }
            const entry = yield* ledger.get(entryId, { organizationId: caller.actor.organizationId })
            const stream = streamOf(openClaims, idOfStream(entry.stream ?? ""))
            const history = yield* journal.read(stream)
            const { claim, earlier, givenBack = false } = yield* checkResolvable(entry, history, caller, outcome)
            if (earlier !== undefined) return earlier

            const resolution = advance(openClaims, fold(openClaims, idOfStream(stream), history), [
              resolved(claim, authorOf(caller), { outcome, reason })
            ])
            const happened = outcome === "happened"
            const consequences = yield* Effect.all([
              happened ? retakeApproval(claim) : Effect.succeed(combine()),
              happened === givenBack ? recountLimits(claim, happened) : Effect.succeed(combine())
            ]).pipe(Effect.provideService(Journal, journal))
            const [appended] = yield* Effect.catchTag(
              journal.append(combine(resolution, ...consequences)),
              "IdempotencyConflict",
              Effect.die
            )
            return appended?.entry as Entry
          }).pipe(retryOnConflict)
        )
        .pipe(traced("OutcomeService.resolve"))
  })
})

export const outcomesLayer: Layer.Layer<OutcomeService, never, Database | Journal | Access | LedgerStore> =
  Layer.effect(OutcomeService, make)
