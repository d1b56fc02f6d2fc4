import { SqlClient } from "@effect/sql"
import { defineConfig } from "countersign"
import { Effect, Layer } from "effect"
import { grantCredit } from "./tools.js"

export default defineConfig({
  tools: [grantCredit],
  // Your own services go here. This layer only creates the table.
  layer: Layer.effectDiscard(
    Effect.flatMap(SqlClient.SqlClient, (sql) => sql`create table if not exists credits (customer_id text, cents int)`)
  )
})
