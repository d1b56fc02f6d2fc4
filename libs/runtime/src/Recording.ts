import { createReadStream, fstatSync, statSync } from "node:fs"
import { type AppendError, Journal, locate } from "@countersign/ledger"
import { errorText, InvalidInput } from "@countersign/model"
import { Database } from "@countersign/sql"
import { fromReadable } from "@effect/platform-node/NodeStream"
import { Effect, Stream } from "effect"
import { type Batch, lineName, readEntries } from "./EntryLines.js"
import { spool } from "./Spool.js"

export interface RecordOptions {
  /** Standard input when undefined. */
  readonly path: string | undefined
  readonly organizationId: string | undefined
  /** Told of each batch, as it passes each stage. */
  readonly progress: (stage: "Checked" | "Appended", entries: number) => Effect.Effect<void>
}

export interface Recorded {
  readonly recorded: number
  /** Lines whose idempotency key had been recorded with the same content. */
  readonly replayed: number
}

const append = ({ entries, lines }: Batch): Effect.Effect<number, AppendError, Journal> =>
  Effect.flatMap(Journal, (journal) => journal.append({ entries, writes: [] })).pipe(
    Effect.catchTag("VersionConflict", Effect.die),
    Effect.mapBoth({
      onSuccess: (appended) => appended.filter(({ replayed }) => replayed).length,
      onFailure: (error) => {
        const at = error._tag === "Unavailable" ? 0 : (error.index ?? 0)
        return locate((lines[at] ?? 0) - at, lineName)(error)
      }
    })
  )

/** Appends JSON Lines in one transaction: every line, or none. */
export const recordJsonLines = ({
  path,
  organizationId,
  progress
}: RecordOptions): Effect.Effect<Recorded, AppendError, Database | Journal> =>
  Effect.gen(function* () {
    const database = yield* Database
    const unreadable = (error: unknown): InvalidInput =>
      new InvalidInput({ message: `Cannot read ${path ?? "standard input"}: ${errorText(error)}.` })
    const source = yield* Effect.try({
      try: () => (path === undefined ? fstatSync(0) : statSync(path)),
      catch: unreadable
    })
    const bytes = fromReadable(() => (path === undefined ? process.stdin : createReadStream(path)), unreadable)
    const read = readEntries(bytes, organizationId)

    // An open transaction holds exporters back, and has the embedded database to itself. So it never waits on a
    // producer, which may be slow, or be an export that is waiting for that same database.
    const batches: Stream.Stream<Batch, AppendError> = source.isFile()
      ? read
      : yield* spool(Stream.tap(read, ({ entries }) => progress("Checked", entries.length)))

    return yield* batches.pipe(
      // The next batch is parsed while the database works on this one.
      Stream.buffer({ capacity: 1 }),
      Stream.runFoldEffect({ recorded: 0, replayed: 0 }, (total, batch) =>
        Effect.gen(function* () {
          const replayed = yield* append(batch)
          yield* progress("Appended", batch.entries.length)
          return { recorded: total.recorded + batch.entries.length - replayed, replayed: total.replayed + replayed }
        })
      ),
      database.transaction
    )
  }).pipe(Effect.scoped)
