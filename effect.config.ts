import { defineConfig, jsonLinesFile } from "countersign"
import { cancelBooking, changeBookingPrice } from "./apps/example/src/office/Bookings.js"
import { listInvoices, refundInvoice } from "./apps/example/src/office/Invoices.js"
import { createPerson, getPerson } from "./apps/example/src/office/People.js"
import { reverseAction } from "./apps/example/src/office/Reversals.js"
import { tables } from "./apps/example/src/office/Tables.js"

export default defineConfig({
  tools: [createPerson, getPerson, listInvoices, changeBookingPrice, cancelBooking, refundInvoice, reverseAction],
  layer: tables,
  exporters: [{ name: "file", sink: jsonLinesFile("exports/ledger.jsonl") }]
})
