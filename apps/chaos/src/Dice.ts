import { Effect, Random } from "effect"

export interface Dice {
  /** From 0 up to, and without, `limit`. */
  readonly below: (limit: number) => number
  readonly pick: <A>(options: ReadonlyArray<A>) => A
  readonly shuffle: <A>(items: ReadonlyArray<A>) => ReadonlyArray<A>
}

/** The seed fixes what is done, and in which order it is begun. The timing is the machine's. */
export const diceFor = (...seed: ReadonlyArray<number | string>): Dice => {
  const random = Random.make(seed.join())
  const below = (limit: number): number => Effect.runSync(random.nextIntBetween(0, limit))
  return {
    below,
    pick: <A>(options: ReadonlyArray<A>) => options[below(options.length)] as A,
    shuffle: (items) => [...Effect.runSync(random.shuffle(items))]
  }
}
