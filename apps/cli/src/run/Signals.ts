// The signals that would end this process, while it answers for a child.
import { constants } from "node:os"
import { Effect, type Scope } from "effect"

const caught = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"] as const

/** Of the others, some would dump our memory, with the token in it, and Node takes some for itself. */
const raised: ReadonlyArray<NodeJS.Signals> = ["SIGHUP", "SIGINT", "SIGKILL", "SIGTERM"]

export interface Signals {
  /** What the next signal does. */
  handle: (signal: NodeJS.Signals) => void
}

export const catchSignals = (handle: Signals["handle"]): Effect.Effect<Signals, never, Scope.Scope> =>
  Effect.suspend(() => {
    const signals = { handle }
    const listener = (signal: NodeJS.Signals): void => signals.handle(signal)
    for (const signal of caught) process.on(signal, listener)
    const release = Effect.sync(() => caught.forEach((signal) => process.off(signal, listener)))
    return Effect.as(
      Effect.addFinalizer(() => release),
      signals
    )
  })

/**
 * Makes this process die of a signal once it has cleaned up, since a shell leaves a loop or a script only for a child
 * that really died of Ctrl-C. It returns the status that a shell would show.
 */
export const dieOf = (signal: NodeJS.Signals): number => {
  if (raised.includes(signal)) process.once("exit", () => process.removeAllListeners(signal).kill(process.pid, signal))
  return 128 + constants.signals[signal]
}
