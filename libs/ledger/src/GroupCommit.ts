import { Effect, FiberSet, type Scope } from "effect"

/** So a slow statement delays those behind it by no more than this. */
const longestWaitMillis = 2
const largestGroup = 100

interface Waiting<Item, A, E> {
  readonly item: Item
  readonly resume: (answer: Effect.Effect<A, E>) => void
}

export interface Senders<Item, A, E> {
  readonly alone: (item: Item) => Effect.Effect<A, E>
  /** An answer for each item. Undefined says that nothing was written, and that each must be sent alone. */
  readonly together: (items: ReadonlyArray<Item>) => Effect.Effect<ReadonlyArray<A> | undefined, E>
}

/** Joins the items that arrive while an earlier one is on its way. An item that finds nothing ahead never waits. */
export const groupCommit = <Item, A, E>({
  alone,
  together
}: Senders<Item, A, E>): Effect.Effect<(item: Item) => Effect.Effect<A, E>, never, Scope.Scope> =>
  Effect.map(FiberSet.makeRuntime<never>(), (fork) => {
    const waiting = new Set<Waiting<Item, A, E>>()
    let [inFlight, timer] = [0, undefined as NodeJS.Timeout | undefined]

    const landed = (): void => {
      inFlight--
      flush()
    }

    const flush = (): void => {
      clearTimeout(timer)
      timer = undefined
      if (waiting.size === 0) return
      const group = [...waiting]
      waiting.clear()
      inFlight++
      fork(Effect.interruptible(together(group.map(({ item }) => item)))).addObserver((exit) => {
        landed()
        for (const [at, { item, resume }] of group.entries()) {
          resume(Effect.flatMap(exit, (answers) => (answers ? Effect.succeed(answers[at] as A) : alone(item))))
        }
      })
    }

    const join = (item: Item): Effect.Effect<A, E> =>
      Effect.async((resume) => {
        const own = { item, resume }
        if (waiting.add(own).size >= largestGroup) flush()
        else timer ??= setTimeout(flush, longestWaitMillis)
        return Effect.sync(() => waiting.delete(own))
      })

    return (item) =>
      Effect.uninterruptibleMask((restore) => {
        if (inFlight > 0) return restore(join(item))
        inFlight++
        return Effect.ensuring(restore(alone(item)), Effect.sync(landed))
      })
  })
