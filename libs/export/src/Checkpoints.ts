import { EntryFilter, LedgerStore, positionOf } from "@countersign/ledger"
import {
  canonicalJson,
  decoder,
  encodeCursor,
  type Entry,
  InvalidInput,
  type Json,
  maybe,
  type Position,
  type Timestamp,
  Unavailable,
  Unreserved
} from "@countersign/model"
import { Database } from "@countersign/sql"
import { Chunk, Context, Effect, Layer, Schema, Stream } from "effect"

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
  readonly list: Effect.Effect<ReadonlyArray<Checkpoint>, Unavailable>
}

const decodeOptions = decoder(ConsumeOptions, "options")

const make = Effect.gen(function* () {
  const database = yield* Database
  const ledger = yield* LedgerStore

  const load = (name: string, filter: string): Effect.Effect<Position | undefined, InvalidInput | Unavailable> =>
    Effect.gen(function* () {
      const [row] = yield* database.query<Position & { filter: Json }>(
        "select countersign.rfc3339(occurred_at) as time, entry_id as id, filter from countersign.checkpoints where name = $1",
        [name]
      )
      if (row === undefined || canonicalJson(row.filter) === filter) return row
      const message = `Checkpoint ${name} belongs to the filter ${canonicalJson(row.filter)}. Use that filter, or a new name.`
      return yield* new InvalidInput({ field: "filter", message })
    })

  const move = (
    name: string,
    filter: string,
    from: Position | undefined,
    to: Position
  ): Effect.Effect<unknown, Unavailable> =>
    database
      .query(
        from === undefined
          ? `insert into countersign.checkpoints (name, occurred_at, entry_id, filter) values ($1, $2, $3, $4)
             on conflict do nothing returning 1`
          : `update countersign.checkpoints set occurred_at = $2, entry_id = $3, updated_at = now()
             where name = $1 and entry_id = $4 returning 1`,
        [name, to.time, to.id, from?.id ?? filter]
      )
      .pipe(
        Effect.filterOrFail(
          (rows) => rows.length === 1,
          () =>
            new Unavailable({
              reason: "Contention",
              message: `Another reader is using checkpoint ${name}, and has moved it.`
            })
        )
      )

  return Checkpoints.of({
    consume: (input, deliver) =>
      Effect.gen(function* () {
        const { name, filter, follow } = yield* decodeOptions(input)
        const given = canonicalJson(
          Object.fromEntries(Object.entries(filter ?? {}).filter(([, value]) => value !== null))
        )
        let position = yield* load(name, given)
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
                yield* move(name, given, position, last)
                position = last
                delivered += chunk.length
              })
            )
        )
        return delivered
      }),

    list: database.query<Checkpoint>(
      `select name, entry_id as "entryId", countersign.rfc3339(occurred_at) as "occurredAt",
         countersign.rfc3339(updated_at) as "updatedAt"
       from countersign.checkpoints order by name`
    )
  })
})

/** Named, durable places in the tail, each independent of the others. */
export class Checkpoints extends Context.Tag("countersign/Checkpoints")<Checkpoints, CheckpointsService>() {}

export const checkpointsLayer: Layer.Layer<Checkpoints, never, Database | LedgerStore> = Layer.effect(Checkpoints, make)
