/** `ours` is the Effect API and `promises` the other. A `baseline` is the same work without the part in question. */
export const sides = ["ours", "promises", "peer", "floor", "baseline"] as const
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
  /** Its rounds are short and run in this process, so each side is warmed up until its rate stops rising. */
  readonly settles?: boolean
}

export interface WarmUp {
  readonly seconds: number
  /** False if the rate was still rising when the time for warming up ran out. */
  readonly settled: boolean
}

export interface Detail {
  readonly min: number
  readonly max: number
  readonly p50Millis: number | null
  readonly p99Millis: number | null
  readonly statements: number | null
  readonly warmUp: WarmUp | null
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

const detailOf = (timings: ReadonlyArray<Timing>, warmUp: WarmUp | null): Detail => {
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
    ),
    warmUp
  }
}

const timingOf = async (round: Round): Promise<Timing> => {
  const timing = await round()
  return typeof timing === "number" ? { figure: timing } : timing
}

const steadyRounds = 4

/** The last rounds together are at most 3% faster than as many before them. One round alone is too noisy to tell. */
const isSteady = (rates: ReadonlyArray<number>): boolean => {
  const sum = (some: ReadonlyArray<number>) => some.reduce((a, b) => a + b)
  return (
    rates.length >= 2 * steadyRounds &&
    sum(rates.slice(-steadyRounds)) <= 1.03 * sum(rates.slice(-2 * steadyRounds, -steadyRounds))
  )
}

const settle = async (round: Round, mostSeconds: number): Promise<WarmUp> => {
  const [started, rates] = [performance.now(), Array<number>()]
  const seconds = () => (performance.now() - started) / 1000
  while (seconds() < mostSeconds && !isSteady(rates)) rates.push((await timingOf(round)).figure)
  return { seconds: Number(seconds().toFixed(1)), settled: isSteady(rates) }
}

/** The sides take turns, and take turns at going first. Rounds before the first only warm up. */
export const measure = async (given: Case, most: { rounds: number; warmUpSeconds: number }): Promise<Measurement> => {
  const { name, callers, unit = "a second", settles } = given
  const rounds = Math.min(given.rounds ?? most.rounds, most.rounds)
  await given.prepare?.()
  const present: Array<{ side: Side; run: Round; warmUp: WarmUp | null; timings: Array<Timing> }> = []
  for (const side of sides) {
    const run = given[side]
    if (run) present.push({ side, run, warmUp: settles ? await settle(run, most.warmUpSeconds) : null, timings: [] })
  }
  for (let round = settles ? 1 : 1 - Math.floor(rounds / 2); round <= rounds; round++) {
    for (const { run, timings } of round % 2 ? present : present.toReversed()) {
      const timing = await timingOf(run)
      if (round > 0) timings.push(timing)
    }
  }
  const median = (side: Side) =>
    percentile(present.find((each) => each.side === side)?.timings.map(({ figure }) => figure) ?? [], 0.5)
  const medians = Object.fromEntries(sides.map((side) => [side, median(side)])) as Record<Side, number | null>
  const detail = Object.fromEntries(present.map(({ side, timings, warmUp }) => [side, detailOf(timings, warmUp)]))
  return { name, callers, ...medians, unit, detail }
}
