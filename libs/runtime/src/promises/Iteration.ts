import { Effect, Exit, Option, Scope, Stream } from "effect"
import type { Lifetime } from "./Lifetime.js"

/** Reads a batch at a time, when it is asked for. The signal ends the iteration, and so does closing while it waits. */
export async function* iterate<A, R>(
  { runUntil, isStop }: Lifetime<R>,
  stream: Stream.Stream<A, unknown, R>,
  signal: AbortSignal | undefined
): AsyncGenerator<A, void> {
  const scope = Effect.runSync(Scope.make())
  try {
    const pull = await runUntil(Scope.extend(Stream.toPull(stream), scope), signal)
    const next = Effect.catchAll(pull, Option.match({ onNone: () => Effect.succeed(undefined), onSome: Effect.fail }))
    for (let batch; (batch = await runUntil(next, signal));) {
      for (const item of batch) {
        if (signal?.aborted) return
        yield item
      }
    }
  } catch (error) {
    if (!isStop(error, signal)) throw error
  } finally {
    await Effect.runPromise(Scope.close(scope, Exit.void))
  }
}
