import { Deferred, Effect, Exit } from "effect"

export type InTurn = <A, E, R>(names: ReadonlyArray<string>, effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>

interface Waiter {
  readonly names: ReadonlyArray<string>
  readonly go: Deferred.Deferred<void>
}

/** Locks within one process, in order of arrival. A waiter joins all of its queues at once, so none can deadlock. */
export const makeTurns = (): InTurn => {
  const queues = new Map<string, Set<Waiter>>()
  const firstFor = (name: string): Waiter | undefined => queues.get(name)?.values().next().value

  const offer = (waiter: Waiter | undefined): void => {
    if (waiter?.names.every((name) => firstFor(name) === waiter)) Deferred.unsafeDone(waiter.go, Exit.void)
  }

  const leave = (waiter: Waiter): void => {
    for (const name of waiter.names) {
      queues.get(name)?.delete(waiter)
      if (queues.get(name)?.size === 0) queues.delete(name)
    }
    for (const name of waiter.names) offer(firstFor(name))
  }

  return (names, effect) =>
    Effect.uninterruptibleMask((restore) =>
      Effect.fiberIdWith((id) => {
        const waiter = { names, go: Deferred.unsafeMake<void>(id) }
        for (const name of names) queues.set(name, (queues.get(name) ?? new Set<Waiter>()).add(waiter))
        offer(waiter)
        return Effect.ensuring(
          restore(Effect.zipRight(waiter.go, effect)),
          Effect.sync(() => leave(waiter))
        )
      })
    )
}
