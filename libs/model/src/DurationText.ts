const units: ReadonlyArray<readonly [spellings: RegExp, millis: number]> = [
  [/^(ms|millis?|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
  [/^(w|weeks?)$/, 604_800_000]
]

/** `30m`, `1h30m` or `1.5 hours`, in milliseconds. A bare number is refused, since its unit would be a guess. */
export const parseDuration = (text: string): number | undefined => {
  let total = 0
  const rest = text.replace(/\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*/giy, (term, amount: string, word: string) => {
    // Elsewhere a capital M means months.
    const unit = word === "M" ? undefined : units.find(([spellings]) => spellings.test(word.toLowerCase()))
    if (unit === undefined) return term
    total += Number(amount) * unit[1]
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
