import { Data, Effect } from "effect"

export class NoSuchRecord extends Data.TaggedError("NoSuchRecord")<{ readonly message: string }> {}

/** The first row of a query, which has to find one. */
export const one = <Row, E>(
  what: string,
  query: Effect.Effect<ReadonlyArray<Row>, E>
): Effect.Effect<Row, E | NoSuchRecord> =>
  Effect.flatMap(query, ([row]) =>
    row === undefined ? new NoSuchRecord({ message: `There is no ${what}.` }) : Effect.succeed(row)
  )
