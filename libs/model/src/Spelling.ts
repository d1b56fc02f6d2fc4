/** How many characters must be added, removed or replaced to turn one text into the other, ignoring case. */
const distance = (from: string, to: string): number => {
  const target = [...to.toLowerCase()]
  let row = [0, ...target.map((_, at) => at + 1)]
  for (const character of from.toLowerCase()) {
    const above = row
    const cost = (at: number): number => above[at] as number
    let left = cost(0) + 1
    row = [
      left,
      ...target.map(
        (other, at) => (left = Math.min(left + 1, cost(at + 1) + 1, cost(at) + (other === character ? 0 : 1)))
      )
    ]
  }
  return row.at(-1) as number
}

const isSwapped = (word: string, name: string): boolean =>
  [...word].some(
    (first, at) => word !== name && `${word.slice(0, at)}${word.charAt(at + 1)}${first}${word.slice(at + 2)}` === name
  )

/** The name that a mistyped word was most likely meant to be. */
export const nearest = (word: string, known: ReadonlyArray<string>): string | undefined =>
  known
    .map((name) => ({ name, edits: isSwapped(word.slice(0, 64), name) ? 1 : distance(word.slice(0, 64), name) }))
    .filter(({ edits }) => edits <= (word.length > 5 ? 2 : 1))
    .sort((a, b) => a.edits - b.edits)[0]?.name
