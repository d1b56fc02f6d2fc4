import { csvFile, defineConfig, jsonLinesFile, transactionalSink } from "countersign/promises"

const shipments = transactionalSink({
  write: async (entries, { client }) => {
    for (const { id, occurredAt, targetId } of entries) {
      await client.query("insert into shipments values ($1, $2, $3)", [id, occurredAt, targetId])
    }
  },
  clear: (after, { client }) =>
    after === undefined
      ? client.query("delete from shipments")
      : client.query("delete from shipments where (occurred_at, entry_id) > ($1, $2)", [after.time, after.id])
})

export default defineConfig({
  exporters: [
    { name: "archive", sink: jsonLinesFile("audit/entries.jsonl") },
    { name: "refusals", filter: { status: "denied" }, sink: csvFile("audit/refusals.csv") },
    { name: "shipments", filter: { actionName: "order.ship" }, sink: shipments }
  ]
})
