/** `*` stands for any text, and nothing else is special. It never backtracks, since a name may come from outside. */
export const matches = (pattern: string, name: string): boolean => {
  const [first = "", ...middle] = pattern.split("*")
  const last = middle.pop()
  if (last === undefined) return name === pattern
  let at = first.length
  for (const part of middle) {
    const found = name.indexOf(part, at)
    if (found < 0) return false
    at = found + part.length
  }
  return name.startsWith(first) && name.endsWith(last) && at <= name.length - last.length
}
