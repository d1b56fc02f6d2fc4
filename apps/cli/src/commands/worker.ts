import { inert } from "@countersign/model"
import { work, workOnce } from "@countersign/runtime"
import { Effect } from "effect"
import { command, type Leaf } from "../Commands.js"
import { toggle } from "../Flags.js"
import { count } from "../Layout.js"

export const worker: Leaf = command({
  name: "worker",
  summary: "Expire approvals and run the configured exporters.",
  parameters: { once: toggle("once", "Do all that is due, then exit.") },
  details: "It works for every organization. On SIGINT or SIGTERM it finishes what it has in hand and exits with 0.",
  run: ({ once }, { config }) =>
    once
      ? Effect.map(workOnce(config), (report) => ({
          json: report,
          text: [
            ...Object.entries(report.exported).map(
              ([name, entries]) => `Exported ${count(entries, "entry", "entries")} to ${inert(name)}.`
            ),
            "All due work is done."
          ].join("\n")
        }))
      : work(config)
})
