import { type Measurement, sides } from "./Case.js"
import type { Growth } from "./Growth.js"

const number = (value: number | null | undefined): string =>
  value?.toLocaleString("en", { maximumSignificantDigits: 3 }) ?? ""

const table = (head: ReadonlyArray<string>, rows: ReadonlyArray<ReadonlyArray<string>>): string => {
  const widths = head.map((title, at) => Math.max(title.length, ...rows.map((row) => row[at]?.length ?? 0)))
  const line = (cells: ReadonlyArray<string>) =>
    `| ${cells.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" | ")} |`
  return [head, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n")
}

/** A Markdown table, with a row for each side of each case. */
export const tableOf = (cases: ReadonlyArray<Measurement>): string => {
  const head = ["Case", "Callers", "Side", "Median", "Unit", "Range", "× peer", "p50 ms", "p99 ms", "Statements"]
  const rows = cases.flatMap((each) =>
    sides.flatMap((side) => {
      const [figure, detail] = [each[side], each.detail[side]]
      if (figure === null || detail === undefined) return []
      const range = `${number(detail.min)} to ${number(detail.max)}`
      const ratio = side === "peer" || each.peer === null ? "" : number(figure / each.peer)
      const rest = [detail.p50Millis, detail.p99Millis, detail.statements].map(number)
      return [[each.name, String(each.callers), side, number(figure), each.unit, range, ratio, ...rest]]
    })
  )
  return table(head, rows)
}

export const growthTable = (growth: ReadonlyArray<Growth>): string =>
  table(
    ["Case", "Unit", "Small", "Ten times larger", "Ratio"],
    growth.map(({ name, unit, small, large }) => [name, unit, ...[small, large, large / small].map(number)])
  )
