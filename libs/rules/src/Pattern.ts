/** `*` stands for any text, and nothing else is special. It never backtracks, since a name may come from outside. */
export const matches = (pattern: string, name: string): boolean => {
  if (!pattern.includes("*")) return name === pattern
  const [first = "", ...middle] = pattern.split("*")
  const last = middle.pop() as string
  let at = first.length
  for (const part of middle) {
    const found = name.indexOf(part, at)
    if (found < 0) return false
    at = found + part.length
  }
  return name.startsWith(first) && name.endsWith(last) && at <= name.length - last.length
}

const fixedLength = (pattern: string): number => (pattern.includes("*") ? pattern.replaceAll("*", "").length : Infinity)

/** Those that match: first the very name, then the patterns that spell out most of it. Their order never matters. */
export const bySpecificity = <A extends { readonly name: string }>(
  all: ReadonlyArray<A>,
  name: string
): ReadonlyArray<A> =>
  all
    .filter((each) => matches(each.name, name))
    .sort((a, b) => fixedLength(b.name) - fixedLength(a.name) || (a.name < b.name ? 1 : -1))

/** A sentence for each pattern that starts with `prefix` and fits none of the actions, as a misspelt one would. */
export const idlePatterns = (
  rules: ReadonlyArray<Readonly<{ name: string; actions: ReadonlyArray<string> }>>,
  prefix: string,
  actions: ReadonlyArray<Readonly<{ name: string }>>
): ReadonlyArray<string> =>
  rules.flatMap((rule) =>
    rule.actions
      .filter((pattern) => pattern.startsWith(prefix) && !actions.some(({ name }) => matches(pattern, name)))
      .map((pattern) => `the rule ${rule.name} is for ${pattern}, and there is no such tool.`)
  )
