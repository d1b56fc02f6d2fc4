export interface Measurement {
  readonly name: string
  readonly callers: number
  /** Operations a second: the median of the rounds. */
  readonly ours: number
  readonly rounds: ReadonlyArray<number>
  /** What the figures count, where it is not operations a second. */
  readonly unit?: string
}

export interface Case {
  readonly name: string
  readonly callers: number
  /** For a case whose rounds return something other than a rate. */
  readonly unit?: string
  /** Does one round of work, checks that it was really done, and returns its rate a second. */
  readonly round: () => Promise<number>
}

/** How many times a second `work` got through `count` things. */
export const rateOf = async (count: number, work: () => Promise<unknown>): Promise<number> => {
  const started = performance.now()
  await work()
  return (count * 1000) / (performance.now() - started)
}

export const expectCount = (what: string, actual: number, expected: number): void => {
  if (actual !== expected) throw new Error(`Expected ${expected} ${what}, and found ${actual}.`)
}

/** The first round only warms up. */
export const measure = async ({ name, callers, round, unit }: Case): Promise<Measurement> => {
  await round()
  const rounds = [await round(), await round(), await round()].map(Math.round).sort((a, b) => a - b)
  return { name, callers, ours: rounds[1] as number, rounds, ...(unit && { unit }) }
}
