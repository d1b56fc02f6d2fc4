import { scopes } from "@countersign/access"
import { ReversalService } from "@countersign/commands"
import { Callers, LedgerStore } from "@countersign/ledger"
import { type AuthorizationDenied, type Caller, type Entry, principalOf, samePrincipal } from "@countersign/model"
import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import { Effect } from "effect"
import { api } from "../api/Api.js"
import { lacks } from "../Authorization.js"
import { asCaller, type Handlers } from "./Handler.js"

/** A reversal on record keeps a provider from running one, so an agent could make its own action stand for good. */
const mayNotReverse = (caller: Caller, original: Entry): AuthorizationDenied | undefined => {
  const ranThroughGate = original.event !== null
  if (ranThroughGate) return lacks(caller, [scopes.operate])
  return samePrincipal(principalOf(original), principalOf(caller.actor))
    ? undefined
    : lacks(caller, [scopes.recordOnBehalf, scopes.operate])
}

export const reversals: Handlers<"reversals", ReversalService | Callers | LedgerStore> = HttpApiBuilder.group(
  api,
  "reversals",
  (handlers) =>
    Effect.map(Effect.all([ReversalService, Callers, LedgerStore]), ([service, callers, ledger]) =>
      handlers
        .handle("record", ({ path, payload }) =>
          asCaller(({ context, organizationId }) =>
            Effect.gen(function* () {
              const refusal = mayNotReverse(
                yield* callers.admit(context),
                yield* ledger.get(path.id, { organizationId })
              )
              return yield* refusal ?? service.record(context, { ...payload, entryId: path.id })
            })
          )
        )
        .handle("get", ({ path }) =>
          asCaller(({ organizationId }) => Effect.all({ reversal: service.get(path.id, { organizationId }) }))
        )
    )
)
