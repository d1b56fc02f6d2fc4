import { Effect, FiberSet, type Scope } from "effect"

const largestGroup = 100

interface Member<Item, A, E> {
  readonly item: Item
  readonly resume: (answer: Effect.Effect<A, E>) => void
  withdrawn: boolean
}

interface Queue<Item, A, E> {
  readonly waiting: Array<Member<Item, A, E>>
  inFlight: number
  timer?: NodeJS.Timeout | undefined
}

export interface Senders<Item, A, E> {
  readonly alone: (item: Item) => Effect.Effect<A, E>
  /**
   * Gives an answer for each item that `take` gave. Undefined says that nothing was done, and that each must be sent
   * alone. An item whose caller is interrupted before `take` is called is left out, so call it as late as you can.
   */
  readonly together: (take: () => ReadonlyArray<Item>) => Effect.Effect<ReadonlyArray<A> | undefined, E>
  /** How long items wait for a slow group ahead of them. Without it, one group is on its way at a time. */
  readonly longestWaitMillis?: number
  /** They wait that long for company with nothing ahead too, so only a full group follows another any sooner. */
  readonly lingers?: true
}

/**
 * Joins the items that arrive while an earlier one is on its way. An item that finds nothing ahead never waits, unless
 * it `lingers`, and nor does one queue wait for another.
 */
export const joining = <Item, A, E>({
  alone,
  together,
  longestWaitMillis,
  lingers
}: Senders<Item, A, E>): Effect.Effect<(item: Item, queue?: string) => Effect.Effect<A, E>, never, Scope.Scope> =>
  Effect.map(FiberSet.makeRuntime<never>(), (fork) => {
    const queues = new Map<string, Queue<Item, A, E>>()

    const landed = (name: string, queue: Queue<Item, A, E>): void => {
      queue.inFlight--
      if (lingers) return
      if (queue.waiting.length > 0) flush(name, queue)
      else if (queue.inFlight === 0 && queues.get(name) === queue) queues.delete(name)
    }

    const flush = (name: string, queue: Queue<Item, A, E>): void => {
      queue.timer = void clearTimeout(queue.timer)
      let group = queue.waiting.splice(0, largestGroup)
      const take = (): ReadonlyArray<Item> =>
        (group = group.filter(({ withdrawn }) => !withdrawn)).map(({ item }) => item)
      queue.inFlight++
      fork(Effect.interruptible(together(take))).addObserver((exit) => {
        landed(name, queue)
        for (const [at, { item, resume }] of group.entries()) {
          resume(Effect.flatMap(exit, (answers) => (answers ? Effect.succeed(answers[at] as A) : alone(item))))
        }
      })
    }

    const join = (item: Item, name: string, queue: Queue<Item, A, E>): Effect.Effect<A, E> =>
      Effect.async((resume) => {
        const member = { item, resume, withdrawn: false }
        const waiting = queue.waiting.push(member)
        // Those ahead may have landed while this fiber yielded.
        if (queue.inFlight === 0 && !lingers) flush(name, queue)
        else if (longestWaitMillis !== undefined) {
          if (waiting >= largestGroup) flush(name, queue)
          else queue.timer ??= setTimeout(flush, longestWaitMillis, name, queue)
        }
        return Effect.sync(() => (member.withdrawn = true))
      })

    return (item, name = "") =>
      Effect.uninterruptibleMask((restore) => {
        const ahead = queues.get(name)
        if (ahead !== undefined) return restore(join(item, name, ahead))
        const queue = { waiting: [], inFlight: lingers ? 0 : 1 }
        queues.set(name, queue)
        if (lingers) return restore(join(item, name, queue))
        return Effect.ensuring(
          restore(Effect.suspend(() => alone(item))),
          Effect.sync(() => landed(name, queue))
        )
      })
  })
