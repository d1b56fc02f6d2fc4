import type { ToolFailed } from "@countersign/model"
import { Effect, Exit, Fiber } from "effect"
import type { Call } from "./Call.js"
import { toolFailed } from "./Outcome.js"

export const pastDeadline = ({ action }: Call): ToolFailed =>
  toolFailed(action.tool, `It did not finish within its deadline of ${action.deadlineMillis} ms.`)

/** A call's deadline. It runs from when the handler first starts, through any repeat of its transaction. */
export interface Countdown {
  readonly start: () => void
  readonly millisLeft: () => number
}

export const countdown = ({ action }: Call): Countdown => {
  let startedAt: number | undefined
  return {
    start: () => void (startedAt ??= performance.now()),
    millisLeft: () => action.deadlineMillis - (startedAt === undefined ? 0 : performance.now() - startedAt)
  }
}

/** Interrupts `work` at the action's deadline. `Effect.timeout` would do it by a race, with a fiber for the timer. */
export const withDeadline = <A, E, R>(
  { call, deadline }: Readonly<{ call: Call; deadline: Countdown }>,
  work: Effect.Effect<A, E, R>
): Effect.Effect<A, E | ToolFailed, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(Effect.fork(Effect.interruptible(work)), (fiber) => {
      deadline.start()
      let late = false
      const timer = setTimeout(
        () => {
          late = true
          fiber.unsafeInterruptAsFork(fiber.id())
        },
        Math.max(deadline.millisLeft(), 0)
      )
      fiber.addObserver(() => clearTimeout(timer))
      return Effect.matchCauseEffect(restore(fiber.await), {
        // The work must have stopped before its transaction is rolled back.
        onFailure: (cause) => Effect.zipRight(Fiber.interrupt(fiber), Effect.failCause(cause)),
        onSuccess: (exit): Effect.Effect<A, E | ToolFailed> =>
          Exit.isFailure(exit) && (late || deadline.millisLeft() < 0) ? pastDeadline(call) : exit
      })
    })
  )
