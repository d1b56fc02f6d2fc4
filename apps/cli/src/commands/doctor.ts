import { examine, type Finding } from "@countersign/runtime"
import { Effect } from "effect"
import { command, type Leaf } from "../Commands.js"
import { WrongUsage } from "../Failure.js"
import { durationFlag } from "../Flags.js"
import { count, type Table, table } from "../Layout.js"

const findingTable: Table<Finding> = {
  CHECK: ({ name }) => name,
  RESULT: ({ status }) => (status === "failed" || status === "warning" ? status.toUpperCase() : status),
  DETAIL: ({ message }) => message.replaceAll("\n", " ")
}

export const doctor: Leaf = command({
  name: "doctor",
  summary: "Check the database, its TLS, role and pooler, clocks, keys, sinks and buckets, and name each remedy.",
  parameters: { timeout: durationFlag("timeout", "For each check. The default is 10s.") },
  details: `Run it with a worker's environment and configuration. It changes nothing, and delivers nothing. It exits with
status 1 if a check fails, and not for a warning.`,
  run: ({ timeout = 10_000 }, { config }) =>
    timeout < 1 || timeout > 600_000
      ? new WrongUsage({ message: "--timeout must be more than nothing, and at most 10m." })
      : Effect.map(examine(config, timeout), (checks) => {
          const having = (status: Finding["status"]): number => checks.filter((each) => each.status === status).length
          const summary = `${count(having("failed"), "check")} failed, with ${count(having("warning"), "warning")}.`
          const failed = having("failed") > 0
          return { json: { ok: !failed, checks }, text: `${table(findingTable, checks)}\n\n${summary}`, failed }
        })
})
