import { countWorkers } from "@countersign/jobs"
import type { Database } from "@countersign/sql"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers } from "./Handler.js"

export const status: Handlers<"status", Database> = HttpApiBuilder.group(api, "status", (handlers) =>
  handlers.handle("get", () => asCaller(() => Effect.all({ workers: countWorkers })))
)
