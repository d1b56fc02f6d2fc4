import { countWorkers, readWarnings } from "@countersign/jobs"
import { Payloads, readKeyProblem } from "@countersign/payloads"
import { readLogStatus } from "@countersign/sealing"
import { Database } from "@countersign/sql"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { asCaller, type Handlers } from "./Handler.js"

const warnings = Effect.gen(function* () {
  const keys = yield* readKeyProblem(yield* Database, (yield* Payloads).keyring)
  const { problem } = yield* readLogStatus
  return [
    ...(yield* readWarnings),
    ...(keys ? [{ code: "missing_key", message: keys.message }] : []),
    ...(problem ? [{ code: "not_signing", message: `The log is not being signed. ${problem}` }] : [])
  ]
})

export const status: Handlers<"status", Database | Payloads> = HttpApiBuilder.group(api, "status", (handlers) =>
  handlers.handle("get", () => asCaller(() => Effect.all({ workers: countWorkers, warnings })))
)
