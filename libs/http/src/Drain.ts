import { Deferred, Duration, Effect, type Scope } from "effect"

/** Under the 30 seconds that orchestrators commonly leave between SIGTERM and SIGKILL. */
const grace = Duration.seconds(25)

/** How a server stops without cutting a request short. */
export class Drain extends Effect.Service<Drain>()("countersign/Drain", {
  effect: Effect.gen(function* () {
    const begun = yield* Deferred.make<void>()
    const idle = yield* Effect.makeLatch(true)
    let inFlight = 0

    /** Counts a request until its scope closes, which is when the last of its answer has been sent. */
    const track: Effect.Effect<void, never, Scope.Scope> = Effect.acquireRelease(
      Effect.suspend(() => (inFlight++ === 0 ? idle.close : Effect.void)),
      () => (--inFlight === 0 ? idle.open : Effect.void)
    )

    return {
      track,
      isBegun: Deferred.isDone(begun),
      /** A long poll races this. */
      begun: Deferred.await(begun),
      /** Ends the long polls, and waits for the requests in flight. */
      run: Deferred.succeed(begun, undefined).pipe(
        Effect.zipRight(Effect.timeout(Effect.interruptible(idle.await), grace)),
        Effect.catchAll(() => Effect.logWarning(`Stopping with ${inFlight} requests still in flight.`))
      )
    }
  })
}) {}
