// A database for one test. Creating and migrating one takes seconds, so the build does that once, and keeps an image.
import { readFile } from "node:fs/promises"
import { promisify } from "node:util"
import { brotliCompressSync, brotliDecompress, constants } from "node:zlib"
import { errorText, Unavailable } from "@countersign/model"
import { Effect, Layer, type Scope } from "effect"
import { Database, type DatabaseService, makeDatabase } from "./Database.js"
import { type InMemory, openInMemory } from "./embedded/InMemory.js"
import { migrate } from "./Migrator.js"

const unreachable = (message: string): Unavailable => new Unavailable({ reason: "Unreachable", message })

const open = (
  now: () => number,
  from?: Blob
): Effect.Effect<Readonly<{ database: DatabaseService; dump: InMemory["dump"] }>, Unavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const { config, dump } = yield* Effect.mapError(openInMemory(now, from), ({ message }) => unreachable(message))
    return { database: yield* makeDatabase({ config, engine: "embedded", dataDir: undefined, now }), dump }
  })

/** A migrated database with nothing in it. */
export const makeImage: Effect.Effect<Buffer, Unavailable> = Effect.gen(function* () {
  const { database, dump } = yield* open(Date.now)
  yield* Effect.provideService(migrate, Database, database)
  // They are two thirds of the files, and only CREATE DATABASE needs them.
  yield* database.query("update pg_database set datistemplate = false")
  for (const name of ["template0", "template1"]) yield* database.query(`drop database ${name}`)
  yield* database.query("checkpoint")
  const tar = yield* Effect.promise(async () => (await dump("none")).arrayBuffer())
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 24 }
  return brotliCompressSync(tar, { params })
}).pipe(Effect.scoped)

/** A copy of an image, in this process's memory, where the time is `now`. */
export const throwawayLayer = (image: URL, now: () => number): Layer.Layer<Database, Unavailable> =>
  Layer.scoped(
    Database,
    Effect.tryPromise({
      try: async () => new Blob([await promisify(brotliDecompress)(await readFile(image), { chunkSize: 1 << 20 })]),
      catch: (cause) => unreachable(`Cannot read the image of an empty database: ${errorText(cause)}`)
    }).pipe(
      Effect.flatMap((from) => open(now, from)),
      Effect.map(({ database }) => database)
    )
  )
