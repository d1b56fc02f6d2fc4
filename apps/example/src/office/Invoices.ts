import { SqlClient } from "@effect/sql"
import { defineTool, executeGuardedCommand } from "countersign"
import { Effect, Schema } from "effect"
import { one } from "./Rows.js"

/** A collection read: it has no one target, so it is recorded against the caller's organization. */
export const listInvoices = defineTool({
  name: "list_invoices",
  description: "Lists the 50 invoices with the most left to pay.",
  scopes: ["invoices:read"],
  input: Schema.Struct({}),
  action: { name: "invoice.list", targetType: "invoice", package: "billing", collection: true },
  handler: (_, { actor }) =>
    Effect.flatMap(
      SqlClient.SqlClient,
      (sql) => sql<{ id: string; bookingId: string; dueCents: number }>`
        select id, booking_id as "bookingId", total_cents - paid_cents as "dueCents" from travel.invoices
        where organization_id = ${actor.organizationId} order by "dueCents" desc, id limit 50`
    )
})

/** A conditional policy. It judges all that the invoice will have had back, so splitting a refund gains nothing. */
export const refundInvoice = defineTool({
  name: "refund_invoice",
  description: "Refunds part of what was paid. Beyond €100 on one invoice, it needs approval.",
  scopes: ["invoices:refund"],
  input: Schema.Struct({ invoiceId: Schema.String, cents: Schema.Int.pipe(Schema.between(1, 100_000_000)) }),
  action: {
    name: "invoice.refund",
    kind: "update",
    targetType: "invoice",
    package: "billing",
    commandTargetField: "invoiceId",
    risk: "medium",
    approval: "conditional",
    policy: { approverScope: "refunds:approve", independent: true, lifetime: "4 hours" },
    idempotency: "required",
    enforcement: "handler"
  },
  handler: ({ invoiceId, cents }, { actor, admitted }) =>
    Effect.flatMap(SqlClient.SqlClient, (sql) =>
      executeGuardedCommand(
        { admitted },
        {
          lock: one(
            `invoice ${invoiceId} with that much left to refund`,
            sql<{ paidCents: number; refundedCents: number }>`
              select paid_cents as "paidCents", refunded_cents as "refundedCents" from travel.invoices
              where id = ${invoiceId} and organization_id = ${actor.organizationId}
                and paid_cents - refunded_cents >= ${cents}
              for update`
          ),
          evaluate: ({ refundedCents }) => ({
            approvalRequired: refundedCents + cents > 100_00,
            risk: refundedCents + cents > 500_00 ? "critical" : "medium"
          }),
          execute: ({ refundedCents }) =>
            Effect.as(
              sql`
                update travel.invoices set refunded_cents = refunded_cents + ${cents}, revision = revision + 1
                where id = ${invoiceId}`,
              { refundedCents: refundedCents + cents }
            )
        }
      )
    )
})
