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

const units: ReadonlyArray<readonly [spellings: RegExp, length: Duration.DurationInput]> = [
  [/^(ms|millis?|milliseconds?)$/, "1 millis"],
  [/^(s|secs?|seconds?)$/, "1 second"],
  [/^(m|mins?|minutes?)$/, "1 minute"],
  [/^(h|hrs?|hours?)$/, "1 hour"],
  [/^(d|days?)$/, "1 day"],
  [/^(w|weeks?)$/, "1 week"]
]

/** `30m`, `1h30m` or `1.5 hours`, in milliseconds. A bare number is refused, since its unit would be a guess. */
export const parseDuration = (text: string): number | undefined => {
  let total = 0
  const rest = text.replace(/\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*/giy, (term, amount: string, word: string) => {
    // Elsewhere a capital M means months.
    const unit = word === "M" ? undefined : units.find(([spellings]) => spellings.test(word.toLowerCase()))
    if (unit === undefined) return term
    total += Number(amount) * Duration.toMillis(unit[1])
    return ""
  })
  return rest === "" && total >= 1 ? Math.round(total) : undefined
}

/** In the largest unit that is exact, in a form that `parseDuration` reads. */
export const formatDuration = (millis: number): string => {
  const sizes = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 })
  const [unit, size] = sizes.find(([, size]) => millis % size === 0) ?? ["ms", 1]
  return `${millis / size}${unit}`
}
