export const sides = ["ours", "peer", "floor"] as const
export type Side = (typeof sides)[number]

export interface Timing {
  readonly figure: number
  /** Of each operation, in milliseconds. */
  readonly latencies?: ReadonlyArray<number>
  readonly statements?: number
}

/** Does one round of work, checks that it was really done, and returns its figure. */
export type Round = () => Promise<number | Timing>

export interface Case extends Partial<Readonly<Record<Side, Round | undefined>>> {
  readonly name: string
  readonly callers: number
  /** For a case whose figure is not a rate a second. */
  readonly unit?: string
  /** Left out of a run that names no cases. */
  readonly onlyByName?: boolean
  /** Untimed, before the first round. */
  readonly prepare?: () => Promise<unknown>
  /** The most that it is worth, for a case whose rounds are long or all alike. */
  readonly rounds?: number
}

export interface Detail {
  readonly min: number
  readonly max: number
  readonly p50Millis: number | null
  readonly p99Millis: number | null
  readonly statements: number | null
}

/** Each side's figure is the median of its rounds, or null where it has no such case. */
export interface Measurement extends Readonly<Record<Side, number | null>> {
  readonly name: string
  readonly callers: number
  readonly unit: string
  readonly detail: Partial<Record<Side, Detail>>
}

/** How many times a second `work` got through `count` things. */
export const rateOf = async (count: number, work: () => Promise<unknown>): Promise<number> => {
  const started = performance.now()
  await work()
  return (count * 1000) / (performance.now() - started)
}

/** Keeps some callers busy for a time. Each starts its next operation when its last has ended. */
export const keepBusy = async (
  callers: number,
  seconds: number,
  operation: () => Promise<unknown>
): Promise<Timing & { readonly latencies: ReadonlyArray<number> }> => {
  const latencies: Array<number> = []
  const started = performance.now()
  const caller = async (): Promise<void> => {
    for (let now = started; now - started < seconds * 1000; now = performance.now()) {
      await operation()
      latencies.push(performance.now() - now)
    }
  }
  await Promise.all(Array.from({ length: callers }, caller))
  return { figure: (latencies.length * 1000) / (performance.now() - started), latencies }
}

export const expectCount = (what: string, actual: number, expected: number): void => {
  if (actual !== expected) throw new Error(`Expected ${expected} ${what}, and found ${actual}.`)
}

export const percentile = (values: ReadonlyArray<number>, share: number): number | null => {
  const found = values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)]
  return found === undefined ? null : Number(found.toPrecision(4))
}

const detailOf = (timings: ReadonlyArray<Timing>): Detail => {
  const figures = timings.map(({ figure }) => figure)
  const latencies = timings.flatMap((timing) => timing.latencies ?? [])
  return {
    min: percentile(figures, 0) as number,
    max: percentile(figures, 1) as number,
    p50Millis: percentile(latencies, 0.5),
    p99Millis: percentile(latencies, 0.99),
    statements: percentile(
      timings.flatMap(({ statements }) => statements ?? []),
      0.5
    )
  }
}

/** The sides take turns, and take turns at going first. Those before the first only warm up. */
export const measure = async (given: Case, most: number): Promise<Measurement> => {
  const { name, callers, unit = "a second" } = given
  const rounds = Math.min(given.rounds ?? most, most)
  const present = sides.filter((side) => given[side])
  const timings: Record<Side, Array<Timing>> = { ours: [], peer: [], floor: [] }
  await given.prepare?.()
  for (let round = 1 - Math.floor(rounds / 2); round <= rounds; round++) {
    for (const side of round % 2 ? present : present.toReversed()) {
      const timing = await (given[side] as Round)()
      if (round > 0) timings[side].push(typeof timing === "number" ? { figure: timing } : timing)
    }
  }
  const median = (side: Side) =>
    percentile(
      timings[side].map(({ figure }) => figure),
      0.5
    )
  const detail = Object.fromEntries(present.map((side) => [side, detailOf(timings[side])]))
  return { name, callers, ours: median("ours"), peer: median("peer"), floor: median("floor"), unit, detail }
}
