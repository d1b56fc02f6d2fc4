// The two crossings: running an effect for async code, and calling async code from an effect.
import { AsyncLocalStorage, AsyncResource } from "node:async_hooks"
import { activator, inTrace, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { trace } from "@opentelemetry/api"
import { Cause, Context, Effect, Exit, Fiber, Option, Predicate, Runtime } from "effect"

export type Run<R> = <A>(effect: Effect.Effect<A, unknown, R>) => Promise<A>

/** The value, or else the error itself: neither a FiberFailure nor the proxy in which Effect carries a span. */
export const unwrap = <A>(exit: Exit.Exit<A, unknown>, whenInterrupted?: () => unknown): A => {
  if (Exit.isSuccess(exit)) return exit.value
  if (whenInterrupted && Cause.isInterruptedOnly(exit.cause)) throw whenInterrupted()
  throw Cause.originalError(Cause.squash(exit.cause))
}

export const exitOf = <A, E>(fiber: Fiber.RuntimeFiber<A, E>): Promise<Exit.Exit<A, E>> =>
  new Promise((resolve) => fiber.addObserver(resolve))

class CallerStorage extends Context.Reference<CallerStorage>()("countersign/CallerStorage", {
  defaultValue: (): AsyncResource | undefined => undefined
}) {}

/**
 * This effect runs in the present caller's span, and its callbacks see the caller's AsyncLocalStorage. Effect resumes
 * many fibers in one task, which would otherwise lend one request's storage to another.
 */
export const inCallerStorage = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  inTrace(trace.getActiveSpan()?.spanContext())(
    Effect.provideService(effect, CallerStorage, new AsyncResource("countersign"))
  )

const callbacks = new AsyncLocalStorage<{ inTransaction: boolean } | undefined>()

export const isInsideCallback = (): boolean => callbacks.getStore() !== undefined

/** Whether the caller is a callback that was lent a transaction and has yet to return, even if that has rolled back. */
export const isInsideTransaction = (): boolean => callbacks.getStore()?.inTransaction === true

/** For starting a fiber. Other fibers may resume in its task, and their code is no part of the caller's callback. */
export const outsideCallback = <A>(start: () => A): A => callbacks.run(undefined, start)

interface Surroundings<R> {
  readonly runtime: Runtime.Runtime<R>
  readonly inSpan: Effect.Effect.Success<typeof activator>
  readonly inTransaction: boolean
}

const surroundings: Effect.Effect<Surroundings<never>> = Effect.flatMap(Effect.runtime<never>(), (runtime) =>
  Effect.zipWith(
    activator,
    Option.getOrUndefined(Context.getOption(runtime.context, Database))?.inTransaction ?? Effect.succeed(false),
    (inSpan, inTransaction) => ({ runtime, inSpan, inTransaction })
  )
)

export interface Callback<R> {
  /** Runs an effect with the services and the transaction of the callback, and only while the callback lasts. */
  readonly run: Run<R>
  /** Aborted when the callback's result is no longer wanted, or its time is up. */
  readonly signal: AbortSignal
}

const outlived = (): Unavailable =>
  new Unavailable({ reason: "Transaction", message: "This work outlived the callback that started it." })

/** What `code` throws is the effect's failure, unchanged. */
export const callback = <A, R = never>(
  code: (callback: Callback<R>) => A | PromiseLike<A>,
  mostMillis?: number
): Effect.Effect<A, unknown, R> =>
  Effect.flatMap(surroundings as Effect.Effect<Surroundings<R>>, ({ runtime, inSpan, inTransaction }) => {
    const storage = Context.get(runtime.context, CallerStorage)
    const state = { inTransaction }
    const fibers = new Set<Fiber.RuntimeFiber<unknown>>()
    let ended = false
    let unwanted: AbortController | undefined

    const run: Run<R> = async (effect) => {
      if (ended) throw outlived()
      const fiber = outsideCallback(() => Runtime.runFork(runtime, Effect.exit(Effect.interruptible(effect))))
      fibers.add(fiber)
      const exit = await exitOf(fiber)
      fibers.delete(fiber)
      return unwrap(Exit.flatten(exit), outlived)
    }
    const abort = (): void => (unwanted ??= new AbortController()).abort()
    const timer = mostMillis === undefined ? undefined : setTimeout(abort, mostMillis).unref()
    const given = {
      run,
      // Few callbacks ask for it, and it is costly to make.
      get signal() {
        return (unwanted ??= new AbortController()).signal
      }
    }

    const calling = Effect.async<A, unknown>((resume) => {
      const end = (exit: Exit.Exit<A, unknown>): void => {
        state.inTransaction = false
        clearTimeout(timer)
        resume(exit)
      }
      const [succeed, fail] = [(value: A) => end(Exit.succeed(value)), (error: unknown) => end(Exit.fail(error))]
      const start = (): A | PromiseLike<A> => inSpan(() => callbacks.run(state, code, given))
      try {
        const result = storage ? storage.runInAsyncScope(start) : start()
        if (Predicate.isPromiseLike(result)) (result as PromiseLike<A>).then(succeed, fail)
        else succeed(result as A)
      } catch (error) {
        fail(error)
      }
      return Effect.sync(abort)
    })
    const stopFibers = Effect.suspend(() => {
      ended = true
      return fibers.size > 0 ? Fiber.interruptAll([...fibers]) : Effect.void
    })
    return Effect.ensuring(calling, stopFibers)
  })
