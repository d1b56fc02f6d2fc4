// What the servers and workers run: the example's office, an outside effect here and one elsewhere, and three kinds of sink.
import { SqlClient } from "@effect/sql"
import { defineConfig, defineTool, jsonLinesFile, transactionalSink, webhookSink } from "countersign"
import { Effect, Schema } from "effect"
import { changeBookingPrice } from "../../example/src/office/Bookings.js"
import { refundInvoice } from "../../example/src/office/Invoices.js"
import { createPerson } from "../../example/src/office/People.js"
import { deadlineMillis, sack } from "./Terms.js"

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

const runErrand = defineTool({
  name: "run_errand",
  description: "Writes a row. With `stall` it then calls out, and is stopped inside its transaction.",
  scopes: ["errands"],
  input: Schema.Struct({ key: Schema.String, stall: Schema.Boolean }),
  action: {
    name: "errand.run",
    targetType: "errand",
    commandTargetField: "key",
    effect: "database",
    deadline: deadlineMillis
  },
  handler: ({ key, stall }) =>
    Effect.gen(function* () {
      const sql = yield* SqlClient.SqlClient
      yield* sql`insert into travel.errands values (${key})`
      if (stall) yield* Effect.tryPromise(() => fetch(`${outside}/stall`, { method: "POST" }))
    })
})

/** A stopped server keeps its locks until the deadline, which is a minute by default. */
const hurried = <T extends { readonly action: object }>(tool: T): T => ({
  ...tool,
  action: { ...tool.action, deadline: deadlineMillis }
})

/** Longer than the clock's jumps add up to, so that the checker knows what a limit must count. */
const within = "365d"

const table = transactionalSink({
  write: (entries) =>
    Effect.flatMap(
      SqlClient.SqlClient,
      (sql) => sql`insert into travel.exported (entry) select * from jsonb_array_elements(${JSON.stringify(entries)})`
    ),
  clear: () => Effect.die("Nothing resets this exporter.")
})

export default defineConfig({
  tools: [hurried(createPerson), hurried(changeBookingPrice), hurried(refundInvoice), sendLetter, runErrand],
  rules: {
    actions: [{ name: "parcel.send", commandTargetField: "key", deadline: "3s" }],
    rules: [
      { name: "parcels", action: "parcel.send", then: "allow" },
      {
        name: "sack",
        action: "letter.send",
        limit: { per: "input.sack", within, max: sack.most },
        then: "deny"
      },
      {
        name: "refunds",
        action: "invoice.refund",
        limit: { sum: "input.cents", within, max: 0 },
        then: "hold",
        observe: true
      }
    ]
  },
  exporters: [
    { name: "table", sink: table },
    { name: "webhook", sink: webhookSink({ url: `${outside}/webhook?pid=${process.pid}` }) },
    { name: "file", sink: jsonLinesFile("exported.jsonl") }
  ],
  publishCheckpoints: { file: "checkpoint", every: "1 second" },
  serve: { requestsPerMinute: 1_000_000, pendingApprovals: 10_000 },
  worker: { lease: "3 seconds" }
})
