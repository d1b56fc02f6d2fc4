import { SqlClient } from "@effect/sql"
import { Effect } from "effect"
import { one } from "../office/Rows.js"

/** The id of a new booking at €900, which no other run of the story knows. */
export const newBooking: Effect.Effect<string, unknown, SqlClient.SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const { id } = yield* one(
    "new booking",
    sql<{ id: string }>`
      insert into travel.bookings (person_id, trip, price_cents)
      values ('per_ada', 'A weekend in Porto', 90000) returning id`
  )
  return id
})

/** The id of a new invoice for €900, paid in full. */
export const newInvoice: Effect.Effect<string, unknown, SqlClient.SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  const { id } = yield* one(
    "new invoice",
    sql<{ id: string }>`
      insert into travel.invoices (booking_id, total_cents, paid_cents)
      values (${yield* newBooking}, 90000, 90000) returning id`
  )
  return id
})
