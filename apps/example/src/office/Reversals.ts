import { SqlClient } from "@effect/sql"
import { defineReversalProvider, type ReversalCommand } from "countersign"
import { Effect, Schema } from "effect"
import { PriceChange } from "./Bookings.js"

const restorePrice: ReversalCommand<SqlClient.SqlClient> = {
  execute: ({ original, result }) =>
    Effect.gen(function* () {
      const sql = yield* SqlClient.SqlClient
      const { previousCents, revision } = yield* Schema.decodeUnknown(PriceChange)(result)
      // A booking that has changed since is left alone: restoring it would undo that change too.
      yield* sql`
        update travel.bookings set price_cents = ${previousCents}, revision = revision + 1
        where id = ${original.targetId} and revision = ${revision}`
    }),
  attest: ({ original, result }) =>
    Effect.gen(function* () {
      const sql = yield* SqlClient.SqlClient
      const { previousCents } = yield* Schema.decodeUnknown(PriceChange)(result)
      const [restored] = yield* sql<{ revision: number }>`
        select revision from travel.bookings where id = ${original.targetId} and price_cents = ${previousCents}`
      return restored
        ? { outcome: "full", evidence: `Revision ${restored.revision} has the earlier price.` }
        : { outcome: "failed", evidence: "The booking has changed since." }
    })
}

export const reverseAction = defineReversalProvider({
  scopes: ["actions:reverse"],
  action: { risk: "high", approval: "never", effect: "database" },
  commands: { "booking.restore_price": restorePrice }
})
