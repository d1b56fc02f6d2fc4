import { type Entry, errorText, type Position, Unavailable } from "@countersign/model"
import type { SqlClient } from "@effect/sql/SqlClient"
import { Cause, Duration, Effect } from "effect"
import { openSink, type Sink, type SinkNeeds } from "../Sink.js"

export interface FunctionSinkOptions {
  /** For each call. The default is 30 seconds. */
  readonly timeout?: Duration.DurationInput | undefined
}

/** Whatever the user's code does wrong is a failed attempt. */
const guarded = <R>(
  work: () => Effect.Effect<unknown, unknown, R>,
  { timeout = "30 seconds" }: FunctionSinkOptions
): Effect.Effect<unknown, Unavailable, R> =>
  Effect.suspend(work).pipe(
    Effect.catchAllCause((cause) => {
      const error = Cause.squash(cause)
      return error instanceof Unavailable ? error : new Unavailable({ reason: "Sink", message: errorText(error) })
    }),
    Effect.timeoutFail({
      duration: timeout,
      onTimeout: () =>
        new Unavailable({ reason: "Sink", message: `The sink did not finish within ${Duration.format(timeout)}.` })
    })
  )

/**
 * Hands each batch to a function, which may return a promise or an Effect. It is called again with the same entries
 * until it succeeds. The signal is aborted at the timeout, and when the worker must stop delivering.
 */
export const functionSink = (
  deliver: (entries: ReadonlyArray<Entry>, context: { readonly signal: AbortSignal }) => unknown,
  options: FunctionSinkOptions = {}
): Sink => {
  const call = (entries: ReadonlyArray<Entry>): Effect.Effect<unknown, unknown> =>
    Effect.flatMap(
      Effect.tryPromise({ try: async (signal) => deliver(entries, { signal }), catch: (error) => error }),
      (result) => (Effect.isEffect(result) ? (result as Effect.Effect<unknown, unknown>) : Effect.void)
    )
  return { [openSink]: () => Effect.succeed({ deliver: (entries) => guarded(() => call(entries), options) }) }
}

export interface TransactionalSinkOptions<R = SqlClient> extends FunctionSinkOptions {
  /** Runs in the transaction that moves the checkpoint. */
  readonly write: (entries: ReadonlyArray<Entry>) => Effect.Effect<unknown, unknown, R>
  /** After a reset: remove what was written for entries after this place, or all of it when there is none. */
  readonly clear: (after: Position | undefined) => Effect.Effect<unknown, unknown, R>
}

export const guardedDatabaseSink = ({ write, clear, ...options }: TransactionalSinkOptions<SinkNeeds>): Sink => ({
  [openSink]: () =>
    Effect.succeed({
      transactional: true,
      deliver: (entries) => guarded(() => write(entries), options),
      clear: (after) => guarded(() => clear(after), options)
    })
})

/** Writes to the ledger's own database through `SqlClient`, and so takes each entry exactly once. */
export const transactionalSink: (options: TransactionalSinkOptions) => Sink = guardedDatabaseSink
