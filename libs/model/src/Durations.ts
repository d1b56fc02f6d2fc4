import { Duration, Option, ParseResult, Schema } from "effect"
import { ownWords } from "./Decode.js"

const millisOf = (input: unknown): number =>
  Option.match(Duration.decodeUnknown(input), { onNone: () => Number.NaN, onSome: Duration.toMillis })

/** A positive span of time with a bound, in any form that Effect takes, decoded to milliseconds. */
export const DurationUpTo = (most: Duration.DurationInput & string): Schema.Schema<number, Duration.DurationInput> =>
  Schema.transformOrFail(Schema.Unknown as Schema.Schema<Duration.DurationInput>, Schema.Number, {
    decode: (input, _, ast) =>
      millisOf(input) >= 1 && millisOf(input) <= Duration.toMillis(most)
        ? ParseResult.succeed(millisOf(input))
        : ParseResult.fail(
            new ParseResult.Type(ast, input, ownWords(`must be a duration such as "30 minutes", of at most ${most}`))
          ),
    encode: ParseResult.succeed
  })
