import { SqlClient } from "@effect/sql"
import { defineTool } from "countersign"
import { Effect, Schema } from "effect"

/** A collection read: it has no one target, so it is recorded against the caller's organization. */
export const listInvoices = defineTool({
  name: "list_invoices",
  description: "Lists the 50 invoices with the most left to pay.",
  scopes: ["invoices:read"],
  input: Schema.Struct({}),
  action: { name: "invoice.list", targetType: "invoice", collection: true },
  handler: (_, { actor }) =>
    Effect.flatMap(
      SqlClient.SqlClient,
      (sql) => sql<{ id: string; bookingId: string; dueCents: number }>`
        select id, booking_id as "bookingId", total_cents - paid_cents as "dueCents" from travel.invoices
        where organization_id = ${actor.organizationId} order by "dueCents" desc, id limit 50`
    )
})
