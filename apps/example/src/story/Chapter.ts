import type { CountersignServices } from "countersign"
import { Console, Data, Effect } from "effect"

/** A part of the story. It makes the records that it changes, so that runs do not disturb each other. */
export interface Chapter {
  readonly title: string
  readonly play: Effect.Effect<void, unknown, CountersignServices>
}

export class Unexpected extends Data.TaggedError("Unexpected")<{ readonly message: string }> {}

/** Prints a step if it is true, and otherwise ends the story. */
export const check = (holds: boolean, step: string): Effect.Effect<void, Unexpected> =>
  holds ? Console.log(`  ✓ ${step}`) : new Unexpected({ message: `This did not hold: ${step}` })

/** The error of a call that has to be refused in one certain way. */
export const refused = <E, R, Expected>(
  expected: new (...args: never) => Expected,
  call: Effect.Effect<unknown, E, R>
): Effect.Effect<Expected, E | Unexpected, R> =>
  Effect.matchEffect(call, {
    onSuccess: () => new Unexpected({ message: `A call went through, where ${expected.name} was expected.` }),
    onFailure: (error) => (error instanceof expected ? Effect.succeed<Expected>(error) : Effect.fail(error))
  })
