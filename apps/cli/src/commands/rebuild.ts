import { type Difference, Projections } from "@countersign/ledger"
import { errorJson, inert } from "@countersign/model"
import { Effect, Either, Stream } from "effect"
import { type Leaf, ledgerCommand } from "../Commands.js"
import { report } from "../Failure.js"
import { toggle } from "../Flags.js"
import { count } from "../Layout.js"
import { evenIfUnread, write } from "../Output.js"

interface Totals {
  differences: number
  repaired: number
}

const problems: Record<Difference["problem"], string> = {
  changed: "differs from its entries",
  missing: "has entries and no row",
  unexpected: "has a row that its entries do not call for",
  unreadable: "has a damaged event, so it can be neither checked nor repaired"
}

const lines = ({ projection, id, problem, columns }: Difference): string =>
  [
    `${projection} ${id} ${problems[problem]}`,
    ...Object.entries(columns).map(
      ([name, { expected, actual }]) =>
        `  ${name}: found ${JSON.stringify(actual)}, expected ${JSON.stringify(expected)}`
    )
  ]
    .map((line) => `${inert(line)}\n`)
    .join("")

const verdict = ({ differences, repaired }: Totals, check: boolean): string => {
  if (differences === 0) return "Every projection matches the ledger."
  if (check) return `Found ${count(differences, "difference")}. Run \`countersign rebuild\` to repair.`
  return `Repaired ${repaired} of ${count(differences, "difference")}.`
}

export const rebuild: Leaf = ledgerCommand({
  name: "rebuild",
  summary: "Fold the ledger, and repair every projection row that differs from it.",
  parameters: { check: toggle("check", "Only report the differences.") },
  details: `It covers every organization, and is safe beside live writers. The exit status is 1 if a difference
remains: with --check any, and otherwise one that cannot be repaired.`,
  run: ({ check }, { json }) =>
    Effect.gen(function* () {
      const projections = yield* Projections
      const print = (text: string): ReturnType<typeof evenIfUnread> => evenIfUnread(write(text))
      const totals: Totals = { differences: 0, repaired: 0 }

      // The document is written piece by piece, because every row of a table may differ.
      if (json) yield* print('{"data":[')
      const swept = yield* Stream.runForEach(check ? projections.check : projections.rebuild, (difference) => {
        const separator = totals.differences++ === 0 ? "" : ","
        if (!check && difference.problem !== "unreadable") totals.repaired++
        return print(json ? `${separator}\n${JSON.stringify(difference)}` : lines(difference))
      }).pipe(Effect.either)

      if (json) {
        const error = Either.isLeft(swept) ? errorJson(swept.left) : undefined
        yield* print(`\n],${JSON.stringify({ ...totals, error }).slice(1)}\n`)
      }
      if (Either.isLeft(swept)) return yield* report(swept.left, "countersign rebuild", false)
      if (!json) yield* print(`${verdict(totals, check)}\n`)
      return totals.differences > totals.repaired ? 1 : 0
    })
})
