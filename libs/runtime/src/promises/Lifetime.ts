import { Unavailable } from "@countersign/model"
import { Effect, Exit, type Layer, Logger, ManagedRuntime, Runtime, RuntimeFlags } from "effect"
import { exitOf, inCallerStorage, isInsideCallback, outsideCallback, type Run, unwrap } from "./Bridge.js"

/** Services that are open until `close`. */
export interface Lifetime<R> {
  /** For work that ends by itself. Closing waits for it. */
  readonly run: Run<R>
  /** For work that may go on for ever. Closing or the signal stops it, and it then rejects with the reason. */
  readonly runUntil: <A>(effect: Effect.Effect<A, unknown, R>, signal?: AbortSignal) => Promise<A>
  /** Whether an error is no more than the reason for which `runUntil` stopped. */
  readonly isStop: (error: unknown, signal?: AbortSignal) => boolean
  readonly close: () => Promise<void>
}

export const stderrLogger: Layer.Layer<never> = Logger.replace(
  Logger.defaultLogger,
  Logger.withConsoleError(Logger.logfmtLogger)
)

const closed = (): Unavailable =>
  new Unavailable({ reason: "Unreachable", message: "This ledger is closed. Open another with openLedger." })

export const open = async <R>(layer: Layer.Layer<R, unknown>): Promise<Lifetime<R>> => {
  const managed = ManagedRuntime.make(layer)
  const started = await Effect.runPromiseExit(managed.runtimeEffect)
  if (Exit.isFailure(started)) await managed.dispose()
  // Effect counts and times every fiber, for metrics that no one can read from here.
  const runFork = Runtime.runFork(Runtime.disableRuntimeFlag(unwrap(started), RuntimeFlags.RuntimeMetrics))
  const fork = <A>(effect: Effect.Effect<A, unknown, R>) => outsideCallback(() => runFork(inCallerStorage(effect)))

  const pending = new Set<Promise<unknown>>()
  const stops = new Set<() => void>()
  const stoppedByClose = closed()
  let closing: Promise<void> | undefined

  const track = <A>(exit: Promise<A>): Promise<A> => {
    pending.add(exit)
    return exit.finally(() => pending.delete(exit))
  }

  const drain = async (): Promise<void> => {
    stops.forEach((stop) => stop())
    while (pending.size > 0) await Promise.all(pending)
    await managed.dispose()
  }

  return {
    run: async (effect) => {
      // A handler that closing waits for may still need the ledger in order to finish.
      if (closing && !(pending.size > 0 && isInsideCallback())) throw closed()
      return unwrap(await track(exitOf(fork(effect))))
    },
    runUntil: async (effect, signal) => {
      if (closing) throw closed()
      signal?.throwIfAborted()
      const fiber = fork(effect)
      const stop = (): void => fiber.unsafeInterruptAsFork(fiber.id())
      stops.add(stop)
      signal?.addEventListener("abort", stop)
      if (signal?.aborted) stop()
      const exit = await track(exitOf(fiber))
      stops.delete(stop)
      signal?.removeEventListener("abort", stop)
      return unwrap(exit, () => (signal?.aborted ? signal.reason : stoppedByClose))
    },
    isStop: (error, signal) => error === stoppedByClose || (signal?.aborted === true && error === signal.reason),
    close: () => (closing ??= drain())
  }
}
