import { SqlClient } from "@effect/sql"
import { defineTool } from "countersign"
import { Effect, Schema } from "effect"
import { one } from "./Rows.js"

/** A risky action: it waits for a person, and then the change, the approval's use and the entry commit together. */
export const changeBookingPrice = defineTool({
  name: "change_booking_price",
  description: "Sets the price of a confirmed booking.",
  scopes: ["bookings:write"],
  input: Schema.Struct({ bookingId: Schema.String, priceCents: Schema.Int.pipe(Schema.between(0, 100_000_000)) }),
  action: {
    name: "booking.change_price",
    kind: "update",
    targetType: "booking",
    commandTargetField: "bookingId",
    risk: "high",
    approval: "required",
    idempotency: "required",
    effect: "database"
  },
  handler: ({ bookingId, priceCents }, { actor }) =>
    Effect.flatMap(SqlClient.SqlClient, (sql) =>
      one(
        `confirmed booking ${bookingId}`,
        sql<{ priceCents: number; revision: number }>`
          update travel.bookings set price_cents = ${priceCents}, revision = revision + 1
          where id = ${bookingId} and organization_id = ${actor.organizationId} and status = 'confirmed'
          returning price_cents as "priceCents", revision`
      )
    )
})
