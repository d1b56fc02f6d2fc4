import { SqlClient } from "@effect/sql"
import { defineTool } from "countersign"
import { Effect, Schema } from "effect"

export const grantCredit = defineTool({
  name: "grant_credit",
  description: "Gives a customer store credit.",
  scopes: ["credits:write"],
  input: Schema.Struct({ customerId: Schema.String, cents: Schema.Int.pipe(Schema.positive()) }),
  action: {
    name: "credit.grant",
    targetType: "customer",
    commandTargetField: "customerId",
    risk: "high",
    approval: "required",
    effect: "database"
  },
  handler: ({ customerId, cents }) =>
    Effect.gen(function* () {
      const sql = yield* SqlClient.SqlClient
      yield* sql`insert into credits (customer_id, cents) values (${customerId}, ${cents})`
      return { granted: cents }
    })
})
