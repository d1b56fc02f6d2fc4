import { Countersign } from "@countersign/runtime"
import { Effect } from "effect"
import { command, type Leaf } from "../Commands.js"

export const migrate: Leaf = command({
  name: "migrate",
  summary: "Bring the database's schema up to date.",
  parameters: {},
  details: "Run it as the schema's owner. It is safe to repeat, and to run from several processes at once.",
  run: () =>
    Effect.map(Countersign.migrate(), (migrated) => ({
      json: migrated,
      text: [
        ...migrated.applied.map((name) => `Applied ${name}.`),
        `The schema is up to date, at version ${migrated.version}.`
      ].join("\n")
    }))
})
