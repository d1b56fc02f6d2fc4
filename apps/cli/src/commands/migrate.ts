import { databaseLayer } from "@countersign/runtime"
import { migrateWith, type MigrationReport } from "@countersign/sql"
import { Effect } from "effect"
import { command, type Leaf } from "../Commands.js"
import { toggle } from "../Flags.js"

const linesOf = ({ version, applied, granted, remaining }: MigrationReport): ReadonlyArray<string> =>
  remaining.length > 0
    ? [
        `All is prepared that can be while schema version ${version} is in use. Still to apply: ${remaining.join(", ")}.`,
        "Stop the older processes, and run `countersign migrate`."
      ]
    : [
        ...applied.map((name) => `Applied ${name}.`),
        ...(granted ? ["Applied the grants."] : []),
        `The schema is up to date, at version ${version}.`
      ]

export const migrate: Leaf = command({
  name: "migrate",
  summary: "Bring the database's schema and grants up to date.",
  parameters: { prepare: toggle("prepare", "Stop before a migration that the running version cannot work with.") },
  details: `Run it as the schema's owner. It is safe to repeat, and to run from several processes at once. If it is cut
off, run it again: it goes on from where it was.`,
  run: ({ prepare }) =>
    migrateWith({ prepare }).pipe(
      Effect.provide(databaseLayer({})),
      Effect.map((report) => ({ json: report, text: linesOf(report).join("\n") }))
    )
})
