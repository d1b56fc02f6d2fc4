import { Effect, Exit, Option, Scope, Stream } from "effect"
import type { Lifetime } from "./Lifetime.js"

/** Reads a batch at a time, when it is asked for. Cut short by the signal or by closing, it throws the reason. */
export async function* iterateAll<A, R>(
  { runUntil }: Lifetime<R>,
  stream: Stream.Stream<A, unknown, R>,
  signal: AbortSignal | undefined
): AsyncGenerator<A, void> {
  const scope = Effect.runSync(Scope.make())
  try {
    const pull = await runUntil(Scope.extend(Stream.toPull(stream), scope), signal)
    const next = Effect.catchAll(pull, Option.match({ onNone: () => Effect.succeed(undefined), onSome: Effect.fail }))
    for (let batch; (batch = await runUntil(next, signal));) {
      for (const item of batch) {
        signal?.throwIfAborted()
        yield item
      }
    }
  } finally {
    await Effect.runPromise(Scope.close(scope, Exit.void))
  }
}

/** For a stream that may have no end: the signal ends the iteration, and so does closing while it waits. */
export async function* iterate<A, R>(
  lifetime: Lifetime<R>,
  stream: Stream.Stream<A, unknown, R>,
  signal: AbortSignal | undefined
): AsyncGenerator<A, void> {
  try {
    yield* iterateAll(lifetime, stream, signal)
  } catch (error) {
    if (!lifetime.isStop(error, signal)) throw error
  }
}
