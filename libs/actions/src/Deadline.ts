import type { ToolFailed } from "@countersign/model"
import { Effect, Exit, Fiber } from "effect"
import type { Call } from "./Call.js"
import { toolFailed } from "./Outcome.js"

export const pastDeadline = ({ action }: Call): ToolFailed =>
  toolFailed(action.tool, `It did not finish within its deadline of ${action.deadlineMillis} ms.`)

/** Interrupts `work` at the action's deadline. `Effect.timeout` would do it by a race, with a fiber for the timer. */
export const withDeadline = <A, E, R>(call: Call, work: Effect.Effect<A, E, R>): Effect.Effect<A, E | ToolFailed, R> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.flatMap(Effect.fork(Effect.interruptible(work)), (fiber) => {
      let late = false
      const timer = setTimeout(() => {
        late = true
        fiber.unsafeInterruptAsFork(fiber.id())
      }, call.action.deadlineMillis)
      fiber.addObserver(() => clearTimeout(timer))
      return Effect.matchCauseEffect(restore(fiber.await), {
        // The work must have stopped before its transaction is rolled back.
        onFailure: (cause) => Effect.zipRight(Fiber.interrupt(fiber), Effect.failCause(cause)),
        onSuccess: (exit): Effect.Effect<A, E | ToolFailed> =>
          late && Exit.isFailure(exit) ? pastDeadline(call) : exit
      })
    })
  )
