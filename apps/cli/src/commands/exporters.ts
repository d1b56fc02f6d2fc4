import { ExporterService, type ExporterStatus, ResetPlace } from "@countersign/export"
import { EntryId, inert } from "@countersign/model"
import { Effect } from "effect"
import { type Group, type Leaf, ledgerCommand } from "../Commands.js"
import { WrongUsage } from "../Failure.js"
import { commentFlag, flag, readTime } from "../Flags.js"
import { count, type Table, table } from "../Layout.js"
import { confirm, operatorContext, yesFlag } from "../Operator.js"
import { argument } from "../Parameters.js"

const exporterTable: Table<ExporterStatus> = {
  EXPORTER: ({ name }) => name,
  STATE: ({ state, waitsForWorker }) => (state === "failing" && waitsForWorker ? "failing, with no worker" : state),
  BEHIND: ({ behind, exact }) => `${behind}${exact ? "" : "+"}`,
  LAG: ({ lagSeconds }) => `${lagSeconds.toFixed(1)} s`,
  "NEXT ATTEMPT": ({ nextAttemptAt }) => nextAttemptAt ?? "",
  "LAST ERROR": ({ lastError }) => lastError ?? ""
}

const list = ledgerCommand({
  name: "list",
  summary: "Show each exporter's state, lag and last error.",
  parameters: {},
  run: () =>
    Effect.map(
      Effect.flatMap(ExporterService, (service) => service.list()),
      (data) => ({ json: { data }, text: table(exporterTable, data) || "No worker has run an exporter yet." })
    )
})

const named = { name: argument("NAME", "The exporter."), comment: commentFlag }

const switchTo = (verb: "pause" | "resume" | "retry", summary: string, done: string): Leaf =>
  ledgerCommand({
    name: verb,
    summary,
    parameters: named,
    run: (input, common) =>
      Effect.gen(function* () {
        const json = yield* (yield* ExporterService)[verb](yield* operatorContext(common), input)
        return { json, text: `${done} ${inert(json.name)}.` }
      })
  })

const reset = ledgerCommand({
  name: "reset",
  summary: "Deliver again from the start or from a time, or leave out one entry.",
  parameters: {
    ...named,
    to: flag("to", "start|TIME", "Go on from here. A bare date is midnight UTC.", ResetPlace, readTime),
    past: flag("past", "ID", "Leave out this one entry.", EntryId),
    yes: yesFlag
  },
  details: "The reset is an entry, which says what was skipped. A paused exporter stays paused.",
  run: ({ yes, ...input }, common) =>
    Effect.gen(function* () {
      const { name, to, past } = input
      if (!to === !past) return yield* new WrongUsage({ message: "Give one of --to and --past." })
      const effect = past
        ? `will never deliver entry ${past}`
        : `will deliver every entry from ${to === "start" ? "the start" : String(to)}, and none that waits from before`
      if (!yes) yield* confirm(inert(`Exporter ${name} ${effect}.`), "Reset it?")
      const json = yield* (yield* ExporterService).reset(yield* operatorContext(common), input)
      return { json, text: `Reset ${inert(name)}. It skips ${count(json.skipped.count, "entry", "entries")}.` }
    })
})

export const exporters: Group = {
  name: "exporters",
  summary: "See and operate the exporters that workers run.",
  commands: [
    list,
    switchTo("pause", "Stop an exporter, in every worker.", "Paused"),
    switchTo("resume", "Start it again, without waiting for its next attempt.", "Resumed"),
    switchTo("retry", "Have a failing exporter try again now. A paused one stays paused.", "A worker will try"),
    reset
  ]
}
