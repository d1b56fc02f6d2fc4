import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import { Schema } from "effect"
import { Entry, entryFilters } from "./Entry.js"
import { Authorization, input, route } from "./Route.js"
import { filter, longestPollSeconds, NullOrText, Text, wholeText } from "./Shared.js"

const ByName = Schema.Struct({
  name: Text.pipe(
    Schema.pattern(/^\w[\w.-]{0,63}$/, { description: "up to 64 letters, digits, dots, hyphens and underscores" })
  )
})

/** Its cursor is null until it is first advanced. */
const Checkpoint = Schema.Struct({ name: Text, cursor: NullOrText }).annotations({ identifier: "Checkpoint" })

export const tail = HttpApiGroup.make("tail")
  .add(
    route("read", "GET", "/tail", {
      access: "entries.tail",
      summary: "Read the entries after a cursor, oldest first, with none skipped"
    })
      .setUrlParams(
        input({
          ...entryFilters,
          after: filter,
          limit: Schema.optional(wholeText(1, 1000)),
          waitSeconds: Schema.optional(wholeText(0, longestPollSeconds))
        })
      )
      .addSuccess(Schema.Struct({ data: Schema.Array(Entry), cursor: NullOrText }))
  )
  .add(
    route("checkpoint", "GET", "/checkpoints/:name", { access: "checkpoints.use", summary: "Get a checkpoint" })
      .setPath(ByName)
      .addSuccess(Checkpoint)
  )
  .add(
    route("advance", "PUT", "/checkpoints/:name", {
      access: "checkpoints.use",
      summary: "Advance a checkpoint, if it is where the caller last saw it"
    })
      .setPath(ByName)
      .setPayload(input({ from: NullOrText, to: Text }))
      .addSuccess(Checkpoint)
  )
  .middleware(Authorization)
