import { defineConfig, jsonLinesFile } from "countersign"
import { changeBookingPrice } from "./apps/example/src/office/Bookings.js"
import { listInvoices } from "./apps/example/src/office/Invoices.js"
import { createPerson, getPerson } from "./apps/example/src/office/People.js"
import { tables } from "./apps/example/src/office/Tables.js"

export default defineConfig({
  tools: [createPerson, getPerson, listInvoices, changeBookingPrice],
  layer: tables,
  exporters: [{ name: "file", sink: jsonLinesFile("exports/ledger.jsonl") }]
})
