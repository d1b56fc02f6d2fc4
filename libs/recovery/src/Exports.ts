// Reads an export, and keeps the entries that the ledger lacks. Memory grows with those alone.
import { createReadStream } from "node:fs"
import { readdir, stat } from "node:fs/promises"
import { join } from "node:path"
import { readTimeline } from "@countersign/export"
import { positionOf } from "@countersign/ledger"
import {
  comparePositions,
  decoder,
  type Entry,
  entryFields,
  entryLineBytes,
  errorText,
  InvalidInput,
  type Timestamp,
  TimestampInput,
  type Unavailable
} from "@countersign/model"
import { linesOf, parseLine } from "@countersign/proof"
import { Database } from "@countersign/sql"
import { Chunk, Effect, Either, Predicate, Schema, Stream } from "effect"

export interface Compared {
  /** How many lines were read, repeats too. */
  readonly read: number
  readonly newest: Timestamp | null
  /** Oldest first. */
  readonly lost: ReadonlyArray<Entry>
}

const unreadable = (path: string) => (error: unknown) =>
  new InvalidInput({ field: "export", message: `Cannot read ${path}: ${errorText(error)}.` })

/** A folder stands for the files that a file sink or a bucket has put in it. */
const filesAt = (path: string): Effect.Effect<ReadonlyArray<string>, InvalidInput> =>
  Effect.tryPromise({
    try: async () => {
      if (!(await stat(path)).isDirectory()) return [path]
      const names = (await readdir(path, { recursive: true })).filter((name) => /\.jsonl$/i.test(name))
      if (names.length === 0) throw new Error("it has no file that ends in .jsonl")
      return names.sort().map((name) => join(path, name))
    },
    catch: unreadable(path)
  })

const decodeFacts = decoder(
  Schema.Struct(
    {
      id: Schema.UUID,
      occurredAt: TimestampInput,
      organizationId: Schema.String,
      actionName: Schema.String,
      targetId: Schema.String,
      stream: Schema.NullOr(Schema.String),
      streamVersion: Schema.NullOr(Schema.Int),
      event: Schema.NullOr(Schema.Struct({ _tag: Schema.String }, { key: Schema.String, value: Schema.Unknown }))
    },
    { key: Schema.String, value: Schema.Unknown }
  ),
  "entry"
)

const advice = "recover reads exports in the format jsonl, not compressed."

/** Undefined for a blank line. */
const entryOf = (line: Buffer, name: string): Either.Either<Entry | undefined, InvalidInput> =>
  Either.gen(function* () {
    const refuse = (message: string): InvalidInput => new InvalidInput({ field: "export", message })
    const value = yield* Either.mapLeft(parseLine(line, name, entryLineBytes), () =>
      refuse(`${name} is not one whole entry in JSON. If a crash cut it short, remove that line. ${advice}`)
    )
    if (value === undefined) return undefined
    const missing = entryFields.find((field) => !Predicate.hasProperty(value, field))
    if (missing) return yield* Either.left(refuse(`${name} is not an entry: it has no ${missing}. ${advice}`))
    const facts = yield* Either.mapLeft(decodeFacts(value), ({ message }) => refuse(`${name}: ${message}`))
    return facts as unknown as Entry
  })

const entriesIn = (path: string): Stream.Stream<Entry, InvalidInput> =>
  Stream.suspend(() => {
    let number = 0
    return Stream.fromAsyncIterable(linesOf(createReadStream(path), entryLineBytes), unreadable(path)).pipe(
      Stream.mapConcatEffect((lines) =>
        Either.map(Either.all(lines.map((line) => entryOf(line, `Line ${++number} of ${path}`))), (entries) =>
          entries.filter(Predicate.isNotUndefined)
        )
      )
    )
  })

/** Those of the ids that the ledger lacks. */
export const missingAmong = (ids: ReadonlyArray<string>): Effect.Effect<ReadonlySet<string>, Unavailable, Database> =>
  Effect.flatMap(Database, ({ arrays }) =>
    arrays(
      `select wanted.id from unnest($1::text[]) as wanted (id)
       where (select true from countersign.entries where id = wanted.id::uuid) is null`,
      [ids]
    )
  ).pipe(Effect.map((rows) => new Set(rows.flat() as ReadonlyArray<string>)))

const unrelated =
  "The export shares no entry with this ledger. Check that DATABASE_URL names the right one. If the export begins " +
  "after the first entry that was lost, add the part before it."

const lacks = (entryId: string): InvalidInput =>
  new InvalidInput({
    field: "export",
    message:
      `The export lacks entry ${entryId}, which is known to be lost. A file sink has set the file that holds it ` +
      "aside, under a name with the time. Give that sink's whole folder, or if it is gone, first recover with no export."
  })

export const compare = (
  paths: ReadonlyArray<string>,
  progress: (entries: number) => Effect.Effect<void>
): Effect.Effect<Compared, InvalidInput | Unavailable, Database> =>
  Effect.gen(function* () {
    const files = (yield* Effect.forEach(paths, filesAt)).flat()
    const lost = new Map<string, Entry>()
    let [read, shared, newest] = [0, 0, ""]
    const batches = Stream.grouped(Stream.flatMap(Stream.fromIterable(files), entriesIn), 1000)
    yield* Stream.runForEach(batches, (batch) =>
      Effect.flatMap(missingAmong(Chunk.toArray(batch).map(({ id }) => id)), (missing) => {
        for (const entry of batch) {
          if (missing.has(entry.id)) lost.set(entry.id, entry)
          else shared++
          if (entry.occurredAt > newest) newest = entry.occurredAt
        }
        read += batch.length
        return progress(batch.length)
      })
    )
    if (paths.length > 0) {
      if (shared === 0) return yield* new InvalidInput({ field: "export", message: unrelated })
      const { lostEntryId } = yield* readTimeline(yield* Database)
      if (lostEntryId !== null && !lost.has(lostEntryId)) return yield* lacks(lostEntryId)
    }
    const inOrder = [...lost.values()].sort((a, b) => comparePositions(positionOf(a), positionOf(b)))
    return { read, newest: newest || null, lost: inOrder }
  })
