import { countActivity } from "@countersign/ledger"
import type { Database } from "@countersign/sql"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers } from "./Handler.js"

export const activity: Handlers<"activity", Database> = HttpApiBuilder.group(api, "activity", (handlers) =>
  handlers.handle("count", ({ urlParams }) =>
    asCaller(({ organizationId }) => Effect.all({ data: countActivity({ ...urlParams, organizationId }) }))
  )
)
