import { type Measurement, sides, type WarmUp } from "./Case.js"
import type { Growth } from "./Growth.js"

const number = (value: number | null | undefined): string =>
  value?.toLocaleString("en", { maximumSignificantDigits: 3 }) ?? ""

const table = (head: ReadonlyArray<string>, rows: ReadonlyArray<ReadonlyArray<string>>): string => {
  const widths = head.map((title, at) => Math.max(title.length, ...rows.map((row) => row[at]?.length ?? 0)))
  const line = (cells: ReadonlyArray<string>) =>
    `| ${cells.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" | ")} |`
  return [head, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n")
}

const warmUpText = (warmUp: WarmUp | null): string =>
  warmUp === null ? "" : `${warmUp.seconds} s${warmUp.settled ? "" : ", never settled"}`

/** A Markdown table, with a row for each side of each case. */
export const tableOf = (cases: ReadonlyArray<Measurement>): string => {
  const head = [
    "Case",
    "Callers",
    "Side",
    "Median",
    "Unit",
    "Range",
    "× peer",
    "× ours",
    "p50 ms",
    "p99 ms",
    "Statements",
    "Warm-up"
  ]
  const rows = cases.flatMap((each) =>
    sides.flatMap((side) => {
      const [figure, detail] = [each[side], each.detail[side]]
      if (figure === null || detail === undefined) return []
      const range = `${number(detail.min)} to ${number(detail.max)}`
      const ratios = (["peer", "ours"] as const).map((other) =>
        side === other || each[other] === null ? "" : number(figure / each[other])
      )
      const rest = [...[detail.p50Millis, detail.p99Millis, detail.statements].map(number), warmUpText(detail.warmUp)]
      return [[each.name, String(each.callers), side, number(figure), each.unit, range, ...ratios, ...rest]]
    })
  )
  return table(head, rows)
}

export const growthTable = (growth: ReadonlyArray<Growth>): string =>
  table(
    ["Case", "Unit", "Small", "Ten times larger", "Ratio"],
    growth.map(({ name, unit, small, large }) => [name, unit, ...[small, large, large / small].map(number)])
  )
