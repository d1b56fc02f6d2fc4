// The embedded engine with no files and no socket, on a clock that its caller gives it.
import { Duplex } from "node:stream"
import type { Extension, PGlite } from "@electric-sql/pglite"
import { Effect, type Scope } from "effect"
import type pg from "pg"
import { describe, type EmbeddedError, unreachable } from "./EmbeddedError.js"
import { start, supervise } from "./Engine.js"
import { defaults } from "./index.js"
import { type Dial, type Link, linkedBy } from "./Link.js"
import { Multiplexer } from "./Multiplexer.js"

/** The files are in memory already, and the default of 128 MB is touched at start-up. */
const smallCache = "shared_buffers=8MB"

type Imports = Readonly<{ env: Record<string, unknown> }>

/**
 * Postgres learns the time from one function that its WebAssembly imports. Replacing that moves every clock in SQL at
 * once, `current_timestamp` and the application's own column defaults too, and leaves the catalog as it is.
 */
const clockOf = (now: () => number): Extension => ({
  name: "clock",
  setup: async (_, options: { instantiateWasm: (imports: Imports, done: unknown) => unknown }) => ({
    emscriptenOpts: {
      ...options,
      instantiateWasm: (imports: Imports, done: unknown) => {
        imports.env.emscripten_date_now = now
        return options.instantiateWasm(imports, done)
      }
    }
  })
})

/** As with a socket, what one end writes reaches the other later, and never inside the call. */
const pair = (): readonly [Duplex, Duplex] => {
  const end = (other: () => Duplex): Duplex =>
    new Duplex({
      allowHalfOpen: false,
      read: () => {},
      write: (chunk, _, done) => queueMicrotask(() => (other().push(chunk), done())),
      final: (done) => queueMicrotask(() => (other().push(null), done())),
      destroy: (error, done) => queueMicrotask(() => (other().destroy(), done(error)))
    })
  const ends: readonly [Duplex, Duplex] = [end(() => ends[1]), end(() => ends[0])]
  return ends
}

export interface InMemory {
  readonly config: pg.PoolConfig
  readonly dump: PGlite["dumpDataDir"]
}

/** Starts from a dump, or else from nothing. End the pool before the scope closes. */
export const openInMemory = (now: () => number, dump?: Blob): Effect.Effect<InMemory, EmbeddedError, Scope.Scope> =>
  Effect.gen(function* () {
    const starting = Effect.tryPromise({
      try: async () => {
        const db = await start({ extensions: { clock: clockOf(now) }, ...(dump && { loadDataDir: dump }) }, smallCache)
        return { db, engine: supervise(db) }
      },
      catch: (cause) => unreachable(`Cannot start a database in memory: ${describe(cause)}.`, cause)
    })
    const { db, engine } = yield* Effect.acquireRelease(starting, ({ engine }) => Effect.promise(engine.close))

    let crash: EmbeddedError | undefined
    const links = new Set<Link>()
    const multiplexer = new Multiplexer(engine, defaults, (cause) => {
      crash = unreachable(`The database in memory has stopped, and its contents are lost: ${describe(cause)}.`, cause)
      links.forEach((link) => link.destroy(crash))
    })
    yield* Effect.addFinalizer(() => Effect.promise(() => multiplexer.close()))

    const dial: Dial = async () => {
      if (crash) throw crash
      const [ours, theirs] = pair()
      multiplexer.accept(theirs)
      return ours
    }
    return { config: linkedBy(dial, "/memory", links), dump: (compression) => db.dumpDataDir(compression) }
  })
