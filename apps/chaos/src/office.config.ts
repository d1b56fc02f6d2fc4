// What the servers and workers run: the example's office, an outside effect here and one elsewhere, and three kinds of sink.
import { SqlClient } from "@effect/sql"
import { defineConfig, defineTool, jsonLinesFile, transactionalSink, webhookSink } from "countersign"
import { Effect, Schema } from "effect"
import { changeBookingPrice } from "../../example/src/office/Bookings.js"
import { refundInvoice } from "../../example/src/office/Invoices.js"
import { createPerson } from "../../example/src/office/People.js"
import { sack } from "./Commands.js"

const outside = String(process.env.CHAOS_OUTSIDE)

const sendLetter = defineTool({
  name: "send_letter",
  description: "Has an effect that no rollback undoes.",
  input: Schema.Struct({ key: Schema.String, sack: Schema.Int }),
  action: { name: "letter.send", targetType: "letter", commandTargetField: "key", deadline: "3 seconds" },
  handler: ({ key }) =>
    Effect.tryPromise((signal) =>
      fetch(`${outside}/letters`, { method: "POST", body: key, signal }).then((sent) => sent.text())
    )
})

const table = transactionalSink({
  write: (entries) =>
    Effect.flatMap(
      SqlClient.SqlClient,
      (sql) => sql`insert into travel.exported (entry) select * from jsonb_array_elements(${JSON.stringify(entries)})`
    ),
  clear: () => Effect.die("Nothing resets this exporter.")
})

export default defineConfig({
  tools: [createPerson, changeBookingPrice, refundInvoice, sendLetter],
  rules: {
    actions: [{ name: "parcel.send", commandTargetField: "key", deadline: "3s" }],
    rules: [
      { name: "parcels", action: "parcel.send", then: "allow" },
      {
        name: "sack",
        action: "letter.send",
        limit: { per: "input.sack", within: "24h", max: sack.most },
        then: "deny"
      },
      {
        name: "refunds",
        action: "invoice.refund",
        limit: { sum: "input.cents", within: "24h", max: 0 },
        then: "hold",
        observe: true
      }
    ]
  },
  exporters: [
    { name: "table", sink: table },
    { name: "webhook", sink: webhookSink({ url: `${outside}/webhook` }) },
    { name: "file", sink: jsonLinesFile("exported.jsonl") }
  ],
  publishCheckpoints: { file: "checkpoint", every: "1 second" },
  serve: { requestsPerMinute: 1_000_000, pendingApprovals: 10_000 },
  worker: { lease: "3 seconds" }
})
