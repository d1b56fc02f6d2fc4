import { existsSync } from "node:fs"
import { mkdir, rename, rm } from "node:fs/promises"
import { join } from "node:path"
import { importUnbundled } from "@countersign/files"
import type { PGlite, PGliteOptions } from "@electric-sql/pglite"
import { Effect, Predicate, type Scope } from "effect"
import { postgresFolder } from "./DataDirectory.js"
import { describe, type EmbeddedError, unreachable } from "./EmbeddedError.js"
import * as Wire from "./Wire.js"

/** The one Postgres session. */
export interface Engine {
  /** Runs one client message to its end and gives the answers. If it throws, the engine is dead. */
  readonly run: (message: Buffer) => ReadonlyArray<Buffer>
}

const settings = [
  "timezone=UTC",
  // JavaScript's stack runs out long before the default of 2 MB, which kills the engine and not just the statement.
  "max_stack_depth=100kB",
  // Its timer would keep the process alive for ten seconds after a recovery.
  "log_startup_progress_interval=0"
]

// PGlite cannot wait for input: COPY FROM STDIN would spin for ever. So this follows every message that could start
// one, and Postgres ignores it when none did.
const refuseCopy = Wire.copyFail("the embedded database does not support it; use INSERT")

// The status with which PGlite unwinds after an ordinary SQL error.
const sqlErrorStatus = 100

const loadPGlite = () => importUnbundled<{ PGlite: typeof PGlite }>("@electric-sql/pglite")

export const start = async (options: PGliteOptions, ...more: ReadonlyArray<string>): Promise<PGlite> => {
  const { PGlite } = await loadPGlite()
  const startParams = [...PGlite.defaultStartParams, ...[...settings, ...more].flatMap((setting) => ["-c", setting])]
  const exitCode = process.exitCode
  try {
    return await PGlite.create({ ...options, startParams })
  } catch (error) {
    process.exitCode = exitCode
    throw error
  }
}

// PGlite writes a new database file by file, and takes any directory with a PG_VERSION for a whole one.
const create = async (directory: string): Promise<void> => {
  const draft = `${directory}.new`
  await rm(draft, { recursive: true, force: true })
  await mkdir(draft, { mode: 0o700 })
  await (await start({ dataDir: draft })).close()
  await rename(draft, directory)
}

export const supervise = (db: PGlite): Engine & Readonly<{ close: () => Promise<void> }> => {
  const wasm = db.Module
  let crash: Error | undefined

  // PGlite's message loop swallows a FATAL error or a trap, then answers nothing or spins for ever. The only way out
  // of that loop is to throw from the stackRestore in its catch block.
  const { _PostgresMainLoopOnce: step, stackRestore } = wasm
  wasm._PostgresMainLoopOnce = () => {
    try {
      step()
    } catch (cause) {
      const isSqlError = Predicate.hasProperty(cause, "status") && cause.status === sqlErrorStatus
      if (!isSqlError) crash = new Error(describe(cause), { cause })
      throw cause
    }
  }
  wasm.stackRestore = (pointer) => {
    if (crash !== undefined) throw crash
    return stackRestore(pointer)
  }

  const run = (message: Buffer): ReadonlyArray<Buffer> => {
    if (crash !== undefined) throw crash
    const reader = new Wire.ResponseReader()
    const answers: Array<Buffer> = []
    const input = "QE".includes(Wire.typeOf(message)) ? Buffer.concat([message, refuseCopy]) : message
    const onRawData = (bytes: Uint8Array) => {
      // The bytes are a view of WebAssembly memory, which the next write reuses.
      for (const answer of reader.read(Buffer.from(bytes))) if (Wire.typeOf(answer) !== "G") answers.push(answer)
    }
    const exitCode = process.exitCode
    // Without syncToFs, which does nothing for a real directory, all the work is done before the call returns.
    db.execProtocolRawStream(input, { syncToFs: false, onRawData }).catch((cause: unknown) => {
      crash ??= new Error(describe(cause), { cause })
    })
    process.exitCode = exitCode
    if (crash === undefined) return answers
    const lastWords = answers.findLast((answer) => Wire.typeOf(answer) === "E")
    throw lastWords === undefined ? crash : new Error(Wire.readFailure(lastWords).message)
  }

  const close = async (): Promise<void> => {
    if (crash === undefined) return db.close()
    // A checkpoint from damaged memory could damage the files. The next start recovers from the log instead.
    await db.fs?.closeFs()
    const exitCode = process.exitCode
    try {
      // Clears the engine's timers, which would keep the process alive.
      wasm._emscripten_force_exit(0)
    } catch {
      // It reports the exit by throwing.
    }
    process.exitCode = exitCode
  }

  return { run, close }
}

/** Opens the database in `dataDir`, creating it if need be. The caller must hold the directory's lock. */
export const openEngine = (dataDir: string): Effect.Effect<Engine, EmbeddedError, Scope.Scope> =>
  Effect.gen(function* () {
    yield* Effect.tryPromise({
      try: loadPGlite,
      catch: (cause) => unreachable(`Cannot load the embedded database. ${describe(cause)}`, cause)
    })
    const directory = postgresFolder(dataDir)
    if (!existsSync(directory)) {
      yield* Effect.logInfo(`Creating the embedded database in ${dataDir}. This takes a few seconds, once.`)
      yield* Effect.tryPromise({
        try: () => create(directory),
        catch: (cause) =>
          unreachable(
            `Cannot create the embedded database in ${dataDir}: ${describe(cause)}. ` +
              "Check that there is free disk space and about 1 GB of free memory.",
            cause
          )
      }).pipe(Effect.uninterruptible)
    }
    return yield* Effect.acquireRelease(
      Effect.tryPromise({
        try: async () => {
          // Postgres refuses to start if a killed owner left this file half written.
          await rm(join(directory, "postmaster.pid"), { force: true })
          return supervise(await start({ dataDir: directory }))
        },
        catch: (cause) =>
          unreachable(
            `Cannot start the embedded database in ${dataDir}: ${describe(cause)}. ` +
              "If its files are damaged, restore the directory from a backup or choose a new one.",
            cause
          )
      }),
      (engine) =>
        Effect.tryPromise(engine.close).pipe(
          Effect.catchAll((error) => Effect.logWarning("The embedded database did not close cleanly", error.cause))
        )
    )
  })
