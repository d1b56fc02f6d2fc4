import { Countersign, LedgerStore } from "countersign"
import { Effect } from "effect"

export const countShipped = (): Promise<number> =>
  Effect.flatMap(LedgerStore, (ledger) => ledger.list({ actionName: "order.ship", status: "succeeded" })).pipe(
    Effect.map(({ data }) => data.length),
    Effect.provide(Countersign.layer()),
    Effect.runPromise
  )
