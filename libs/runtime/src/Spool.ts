import { randomUUID } from "node:crypto"
import { open, unlink } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { deserialize, serialize } from "node:v8"
import { deflateRawSync, inflateRawSync } from "node:zlib"
import { errorText, Unavailable } from "@countersign/model"
import { Effect, type Scope, Stream } from "effect"

const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, Unavailable> =>
  Effect.tryPromise({
    try: work,
    catch: (error) =>
      new Unavailable({
        reason: "Sink",
        message: `Cannot keep the input in a temporary file: ${errorText(error)}. Set TMPDIR to a folder with room.`
      })
  })

/** Runs a stream of plain data to its end, and returns a stream that repeats it from a temporary file. */
export const spool = <A, E>(
  source: Stream.Stream<A, E>
): Effect.Effect<Stream.Stream<A, Unavailable>, E | Unavailable, Scope.Scope> =>
  Effect.gen(function* () {
    const path = join(tmpdir(), `countersign-${randomUUID()}`)
    const file = yield* Effect.acquireRelease(
      attempt(() => open(path, "wx+", 0o600)),
      (handle) => Effect.promise(() => handle.close())
    )
    // With no name, the file goes with the process, however that ends.
    yield* attempt(() => unlink(path))

    const parts: Array<{ position: number; length: number }> = []
    let position = 0
    yield* Stream.runForEach(source, (value) => {
      const bytes = deflateRawSync(serialize(value), { level: 1 })
      parts.push({ position, length: bytes.length })
      position += bytes.length
      return attempt(() => file.appendFile(bytes))
    })

    return Stream.fromIterable(parts).pipe(
      Stream.mapEffect((part) => attempt(() => file.read({ ...part, buffer: Buffer.alloc(part.length) }))),
      Stream.map(({ buffer }) => deserialize(inflateRawSync(buffer)) as A)
    )
  })
