import { Identifier, inert } from "@countersign/model"
import { Port, work, workOnce } from "@countersign/runtime"
import { Effect } from "effect"
import { command, type Leaf } from "../Commands.js"
import { flag, toggle } from "../Flags.js"
import { count } from "../Layout.js"

export const worker: Leaf = command({
  name: "worker",
  summary: "Run jobs, keep the search index, and run the configured exporters.",
  parameters: {
    once: toggle("once", "Do all that is due, then exit."),
    port: flag(
      "health-port",
      "N",
      "Answer health checks. The default is COUNTERSIGN_HEALTH_PORT, or not to.",
      Port,
      (text) => (/^\d+$/.test(text) ? Number(text) : Number.NaN)
    ),
    host: flag("health-host", "ADDRESS", "The default is COUNTERSIGN_HEALTH_HOST, or 127.0.0.1.", Identifier)
  },
  details: "It works for every organization. On SIGINT or SIGTERM it finishes what it has in hand and exits with 0.",
  run: ({ once, ...health }, { config }) =>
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
      : work(config, health)
})
