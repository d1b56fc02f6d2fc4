import { EntryFilter, LedgerStore, positionOf } from "@countersign/ledger"
import {
  decoder,
  encodeCursor,
  type Entry,
  InvalidInput,
  maybe,
  type Timestamp,
  type Unavailable,
  Unreserved
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Chunk, Context, Effect, Layer, Schema, Stream } from "effect"
import { filterKey, loadPlace, movePlace } from "./Places.js"

/** Where a named reader of the tail has got to. */
export interface Checkpoint {
  readonly name: string
  /** The last entry that it delivered. */
  readonly entryId: string
  readonly occurredAt: Timestamp
  readonly updatedAt: Timestamp
}

export const ConsumeOptions = Schema.Struct({
  name: Unreserved,
  /** Kept with the checkpoint: resuming under another filter would skip entries, and is refused. */
  filter: maybe(EntryFilter),
  follow: maybe(Schema.Boolean)
})
export type ConsumeOptions = typeof ConsumeOptions.Encoded

export interface CheckpointsService {
  /**
   * Hands every entry after the checkpoint to `deliver`, oldest first, a batch at a time. The checkpoint moves only
   * after `deliver` has succeeded, so a crash repeats a batch and never loses one. Returns how many were delivered.
   */
  readonly consume: <E, R>(
    options: ConsumeOptions,
    deliver: (entries: ReadonlyArray<Entry>) => Effect.Effect<void, E, R>
  ) => Effect.Effect<number, E | InvalidInput | Unavailable, R>
  readonly list: () => Effect.Effect<ReadonlyArray<Checkpoint>, Unavailable>
}

const decodeOptions = decoder(ConsumeOptions, "options")

const make = Effect.gen(function* () {
  const database = yield* Database
  const ledger = yield* LedgerStore

  return Checkpoints.of({
    consume: (input, deliver) =>
      Effect.gen(function* () {
        const { name, filter, follow } = yield* decodeOptions(input)
        const given = filterKey(filter)
        if ((yield* database.query("select from countersign.exporters where name = $1", [name])).length > 0) {
          const message = `Checkpoint ${name} belongs to an exporter, which would miss what you read. Use another name.`
          return yield* new InvalidInput({ field: "name", message })
        }
        let position = yield* loadPlace(database, name, given)
        let delivered = 0
        yield* Stream.runForEachChunk(
          ledger.tail({ after: position && encodeCursor(position), filter, follow }),
          (chunk) =>
            // A shutdown between the two steps would repeat the batch for no reason.
            Effect.uninterruptibleMask((restore) =>
              Effect.gen(function* () {
                if (!Chunk.isNonEmpty(chunk)) return
                yield* restore(deliver(Chunk.toReadonlyArray(chunk)))
                const last = positionOf(Chunk.lastNonEmpty(chunk))
                yield* movePlace(database, name, given, position, last)
                position = last
                delivered += chunk.length
              })
            )
        )
        return delivered
      }),

    list: () =>
      database.query<Checkpoint>(
        `select name, entry_id as "entryId", countersign.rfc3339(occurred_at) as "occurredAt",
         countersign.rfc3339(updated_at) as "updatedAt"
       from countersign.checkpoints order by name`
      )
  })
})

/** Named, durable places in the tail, each independent of the others. */
export class Checkpoints extends Context.Tag("countersign/Checkpoints")<Checkpoints, CheckpointsService>() {}

export const checkpointsLayer: Layer.Layer<Checkpoints, never, Database | LedgerStore> = Layer.effect(Checkpoints, make)
