import { once } from "node:events"
import { rm } from "node:fs/promises"
import { connect, createServer, type Socket } from "node:net"
import { tryLock } from "@countersign/files"
import { Deferred, Duration, Effect, Exit, Predicate, type Scope } from "effect"
import { type DataDirectory, withAddress } from "./DataDirectory.js"
import { describe, type EmbeddedError, unreachable } from "./EmbeddedError.js"
import { openEngine } from "./Engine.js"
import { type Limits, Multiplexer } from "./Multiplexer.js"

export type Timeouts = Limits &
  Readonly<{
    /** How long to wait for a process that holds the lock to start serving. */
    ownerTimeout: Duration.Duration
  }>

const pollInterval = Duration.millis(25)
const nobodyThere: ReadonlyArray<unknown> = ["ENOENT", "ECONNREFUSED", "ECONNRESET", "EAGAIN"]

const socketError = (directory: DataDirectory) => (cause: unknown) =>
  unreachable(
    `Cannot use the embedded database's socket ${directory.socket}: ${describe(cause)}. ` +
      "Keep the data directory on a local file system that supports unix sockets.",
    cause
  )

const dial = (directory: DataDirectory): Effect.Effect<Socket | undefined, EmbeddedError> =>
  Effect.tryPromise({
    try: (signal) =>
      withAddress(directory.socket, async (address) => {
        const socket = connect(address)
        // Errors show again as "close", and one may come before the caller has had a turn to listen.
        socket.on("error", () => socket.destroy())
        const abandon = () => socket.destroy(new Error("Interrupted"))
        if (signal.aborted) abandon()
        else signal.addEventListener("abort", abandon)
        try {
          await once(socket, "connect")
          return socket
        } catch (error) {
          if (Predicate.hasProperty(error, "code") && nobodyThere.includes(error.code)) return undefined
          throw error
        }
      }),
    catch: socketError(directory)
  })

const serve = (directory: DataDirectory, multiplexer: Multiplexer): Effect.Effect<void, EmbeddedError, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.tryPromise({
      try: async () => {
        await rm(directory.socket, { force: true })
        const server = createServer((socket) => multiplexer.accept(socket))
        await withAddress(directory.socket, (address) =>
          once(server.listen({ path: address, exclusive: true }), "listening")
        )
        // A failed accept, as when descriptors run out, must not end the process. That client tries again.
        return server.on("error", () => undefined)
      },
      catch: socketError(directory)
    }),
    (server) =>
      Effect.promise(async () => {
        server.close()
        await multiplexer.close()
        await rm(directory.socket, { force: true })
      })
  )

/**
 * Gives an effect that connects to the directory's owner. When there is none, this process becomes the owner, and
 * stays so until the scope closes.
 */
export const joinElection = (
  directory: DataDirectory,
  timeouts: Timeouts
): Effect.Effect<Effect.Effect<Socket, EmbeddedError>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const scope = yield* Effect.scope
    const oneAtATime = yield* Effect.makeSemaphore(1)
    let left = false
    yield* Effect.addFinalizer(() => Effect.sync(() => (left = true)))

    // Released in reverse: the connections, then the engine, and only then the lock.
    const reign = (elected: Deferred.Deferred<boolean, EmbeddedError>) =>
      Effect.gen(function* () {
        const locked = yield* Effect.mapError(tryLock(directory.lock), (error) => unreachable(error.message, error))
        if (!locked) return
        const engine = yield* openEngine(directory.path)
        const crashed = yield* Deferred.make<unknown>()
        const onCrash = (cause: unknown) => Deferred.unsafeDone(crashed, Exit.succeed(cause))
        yield* serve(directory, new Multiplexer(engine, timeouts, onCrash))
        yield* Deferred.succeed(elected, true)
        yield* Effect.logWarning(`The embedded database stopped and will restart: ${describe(yield* crashed)}`)
      }).pipe(Effect.scoped)

    // In a fiber of the scope, so that the reign does not end with the connection that began it.
    const stand = Effect.gen(function* () {
      const elected = yield* Deferred.make<boolean, EmbeddedError>()
      const fiber = yield* Effect.forkIn(Effect.interruptible(reign(elected)), scope)
      fiber.addObserver((exit) =>
        Deferred.unsafeDone(elected, Exit.isInterrupted(exit) ? Exit.succeed(false) : Exit.as(exit, false))
      )
      return yield* elected
    })

    return Effect.gen(function* () {
      const deadline = performance.now() + Duration.toMillis(timeouts.ownerTimeout)
      do {
        if (left) return yield* unreachable(`The embedded database in ${directory.path} was closed. Open it again.`)
        const socket = yield* dial(directory)
        if (socket !== undefined) return socket
        if (yield* oneAtATime.withPermits(1)(stand)) {
          const own = yield* dial(directory)
          if (own !== undefined) return own
        }
        // Not Effect.sleep: the other process does not run on a caller's TestClock.
        yield* Effect.promise(() => new Promise((resolve) => setTimeout(resolve, Duration.toMillis(pollInterval))))
      } while (performance.now() < deadline)
      return yield* unreachable(
        `Another process holds ${directory.lock} but has not served the embedded database for ` +
          `${Duration.format(timeouts.ownerTimeout)}. Resume or end that process; do not delete the file.`
      )
    })
  })
