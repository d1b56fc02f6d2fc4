import { OutcomeService } from "@countersign/actions"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers } from "./Handler.js"

export const outcomes: Handlers<"outcomes", OutcomeService> = HttpApiBuilder.group(api, "outcomes", (handlers) =>
  Effect.map(OutcomeService, (service) =>
    handlers
      .handle("unresolved", ({ urlParams }) =>
        asCaller(({ organizationId }) => service.unresolved({ ...urlParams, organizationId }))
      )
      .handle("resolve", ({ path, payload }) =>
        asCaller(({ context }) => service.resolve(context, { ...payload, entryId: path.id }))
      )
  )
)
