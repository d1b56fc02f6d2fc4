import { SqlClient } from "@effect/sql"
import { defineTool, executeGuardedCommand } from "countersign"
import { Effect, Schema } from "effect"
import { one } from "./Rows.js"

export const PriceChange = Schema.Struct({ previousCents: Schema.Int, priceCents: Schema.Int, revision: Schema.Int })

/** A risky action: it waits for a person, and then the change, the approval's use and the entry commit together. */
export const changeBookingPrice = defineTool({
  name: "change_booking_price",
  description: "Sets the price of a confirmed booking.",
  scopes: ["bookings:write"],
  input: Schema.Struct({ bookingId: Schema.String, priceCents: Schema.Int.pipe(Schema.between(0, 100_000_000)) }),
  output: PriceChange,
  action: {
    name: "booking.change_price",
    kind: "update",
    targetType: "booking",
    package: "bookings",
    commandTargetField: "bookingId",
    risk: "high",
    approval: "required",
    idempotency: "required",
    effect: "database",
    reversal: { command: "booking.restore_price" }
  },
  handler: ({ bookingId, priceCents }, { actor }) =>
    Effect.flatMap(SqlClient.SqlClient, (sql) =>
      one(
        `confirmed booking ${bookingId}`,
        sql<typeof PriceChange.Type>`
          update travel.bookings set price_cents = ${priceCents}, revision = revision + 1
          from (select price_cents as previous_cents from travel.bookings where id = ${bookingId} for update) as was
          where id = ${bookingId} and organization_id = ${actor.organizationId} and status = 'confirmed'
          returning previous_cents as "previousCents", price_cents as "priceCents", revision`
      )
    )
})

/** A guarded command: its approval covers the booking as the approver saw it, and lapses if the booking changes. */
export const cancelBooking = defineTool({
  name: "cancel_booking",
  description: "Cancels a confirmed booking.",
  scopes: ["bookings:write"],
  input: Schema.Struct({ bookingId: Schema.String }),
  action: {
    name: "booking.cancel",
    kind: "update",
    targetType: "booking",
    package: "bookings",
    commandTargetField: "bookingId",
    risk: "high",
    approval: "required",
    idempotency: "required",
    enforcement: "handler"
  },
  handler: ({ bookingId }, { actor, admitted }) =>
    Effect.flatMap(SqlClient.SqlClient, (sql) =>
      executeGuardedCommand(
        { admitted },
        {
          lock: one(
            `confirmed booking ${bookingId}`,
            sql<{ trip: string; priceCents: number; revision: number }>`
              select trip, price_cents as "priceCents", revision from travel.bookings
              where id = ${bookingId} and organization_id = ${actor.organizationId} and status = 'confirmed'
              for update`
          ),
          execute: ({ priceCents }) =>
            Effect.as(
              sql`update travel.bookings set status = 'cancelled', revision = revision + 1 where id = ${bookingId}`,
              { cancelledCents: priceCents }
            )
        }
      )
    )
})
