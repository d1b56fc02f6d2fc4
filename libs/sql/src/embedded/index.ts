import { Cause, Duration, Effect, Exit, Runtime, type Scope } from "effect"
import type pg from "pg"
import { prepareDirectory } from "./DataDirectory.js"
import type { EmbeddedError } from "./EmbeddedError.js"
import { type Dial, type Link, linkedBy } from "./Link.js"
import { joinElection, type Timeouts } from "./Ownership.js"

export { EmbeddedError, neverRan } from "./EmbeddedError.js"

export type EmbeddedOptions = Partial<Timeouts>

export const defaults: Timeouts = {
  stallTimeout: Duration.seconds(30),
  closeTimeout: Duration.seconds(10),
  ownerTimeout: Duration.minutes(2)
}

/**
 * Opens the embedded database in `dataDir`, creating it on first use, and gives the configuration for a `pg.Pool`.
 * Any number of processes may do so at once. End the pool before the scope closes.
 */
export const openEmbedded = (
  dataDir: string,
  options: EmbeddedOptions = {}
): Effect.Effect<pg.PoolConfig, EmbeddedError, Scope.Scope> =>
  Effect.gen(function* () {
    const directory = yield* prepareDirectory(dataDir)
    const links = new Set<Link>()
    yield* Effect.addFinalizer(() => Effect.sync(() => links.forEach((link) => link.destroy())))
    const connect = yield* joinElection(directory, { ...defaults, ...options })
    // So that a directory that cannot be used fails here, and not at the first statement.
    yield* Effect.map(connect, (socket) => socket.destroy())

    const run = Runtime.runPromiseExit(yield* Effect.runtime())
    const dial: Dial = async (signal) => {
      const exit = await run(Effect.interruptible(connect), { signal })
      if (Exit.isFailure(exit)) throw Cause.squash(exit.cause)
      return exit.value
    }
    return linkedBy(dial, directory.path, links)
  })
