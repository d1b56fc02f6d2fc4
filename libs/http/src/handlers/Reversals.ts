import { ReversalService, scopesToRecord } from "@countersign/commands"
import { Callers, LedgerStore } from "@countersign/ledger"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { lacks } from "../Authorization.js"
import { asCaller, type Handlers } from "./Handler.js"

export const reversals: Handlers<"reversals", ReversalService | Callers | LedgerStore> = HttpApiBuilder.group(
  api,
  "reversals",
  (handlers) =>
    Effect.map(Effect.all([ReversalService, Callers, LedgerStore]), ([service, callers, ledger]) =>
      handlers
        .handle("record", ({ path, payload }) =>
          asCaller(({ context, organizationId }) =>
            Effect.gen(function* () {
              // The service checks the scopes too, but over the network they count only for staff.
              const caller = yield* callers.admit(context)
              const anyOf = scopesToRecord(caller, yield* ledger.get(path.id, { organizationId }))
              const refusal = anyOf.length > 0 ? lacks(caller, anyOf) : undefined
              return yield* refusal ?? service.record(context, { ...payload, entryId: path.id })
            })
          )
        )
        .handle("get", ({ path }) =>
          asCaller(({ organizationId }) => Effect.all({ reversal: service.get(path.id, { organizationId }) }))
        )
    )
)
