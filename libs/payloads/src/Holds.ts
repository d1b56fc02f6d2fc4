import { fold, Journal, type Loaded, type Projection, streamOf } from "@countersign/ledger"
import { derivedId, type Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect, Schema } from "effect"

export const LegalHold = Schema.Struct({
  organizationId: Schema.String,
  subject: Schema.String,
  reason: Schema.String,
  placedAt: Schema.String
})
export type LegalHold = typeof LegalHold.Type

const Event = Schema.Union(
  Schema.TaggedStruct("Placed", { hold: LegalHold }),
  Schema.TaggedStruct("Released", { reason: Schema.String })
)

export const legalHolds: Projection<LegalHold, typeof Event.Type> = {
  kind: "hold",
  table: "legal_holds",
  decode: Schema.decodeUnknownSync(Event),
  evolve: (_, event) => (event._tag === "Placed" ? event.hold : undefined),
  toRow: (hold) => hold
}

export const holdId = (organizationId: string, subject: string): string => derivedId(organizationId, subject)

export const loadHolds = (
  organizationId: string,
  subjects: ReadonlyArray<string>
): Effect.Effect<ReadonlyArray<Loaded<LegalHold>>, Unavailable, Journal> =>
  Effect.gen(function* () {
    const ids = [...new Set(subjects)].map((subject) => holdId(organizationId, subject))
    const historyOf = yield* (yield* Journal).ends(ids.map((id) => streamOf(legalHolds, id)))
    return ids.map((id) => fold(legalHolds, id, historyOf(streamOf(legalHolds, id))))
  })

/** Placing a hold and destroying contents take turns, so nothing is destroyed once a hold has been acknowledged. */
export const inTurn =
  (organizationId: string) =>
  <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E | Unavailable, R | Database> =>
    Effect.flatMap(Database, (database) =>
      database
        .query("set transaction isolation level read committed")
        .pipe(
          Effect.zipRight(database.lock(`holds/${organizationId}`)),
          Effect.zipRight(work),
          database.transaction,
          database.outside
        )
    )
