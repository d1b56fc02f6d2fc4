import { ReversalService } from "@countersign/commands"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers } from "./Handler.js"

export const reversals: Handlers<"reversals", ReversalService> = HttpApiBuilder.group(api, "reversals", (handlers) =>
  Effect.map(ReversalService, (service) =>
    handlers
      .handle("record", ({ path, payload }) =>
        asCaller(({ context }) => service.record(context, { ...payload, entryId: path.id }))
      )
      .handle("get", ({ path }) =>
        asCaller(({ organizationId }) => Effect.all({ reversal: service.get(path.id, { organizationId }) }))
      )
  )
)
