import { Duration } from "effect"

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
