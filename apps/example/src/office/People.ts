import { SqlClient } from "@effect/sql"
import { defineTool, executeAdmittedCreatedTargetCommand } from "countersign"
import { Effect, Schema } from "effect"
import { one } from "./Rows.js"

/** A created target: the person has no id until the command has run, so its idempotency key stands for it. */
export const createPerson = defineTool({
  name: "create_person",
  description: "Adds a traveller.",
  scopes: ["people:write"],
  input: Schema.Struct({ name: Schema.NonEmptyTrimmedString, email: Schema.NonEmptyTrimmedString }),
  action: { name: "person.create", targetType: "person", package: "people", createdTarget: {} },
  handler: ({ name, email }, { actor, admitted }) =>
    Effect.flatMap(SqlClient.SqlClient, (sql) =>
      executeAdmittedCreatedTargetCommand(
        { admitted },
        {
          create: () =>
            one(
              "new person",
              sql<{ id: string }>`
                insert into travel.people (organization_id, name, email)
                values (${actor.organizationId}, ${name}, ${email}) returning id`
            ).pipe(Effect.map(({ id }) => ({ value: { personId: id }, targetId: id }))),
          replay: ({ reference }) => Effect.succeed({ personId: reference.id })
        }
      )
    )
})

/** A sensitive read: the caller gives a reason, and gets the value only once the read is on record. */
export const getPerson = defineTool({
  name: "get_person",
  description: "Shows a traveller's contact and passport details.",
  scopes: ["people:read"],
  input: Schema.Struct({ personId: Schema.String }),
  action: {
    name: "person.read",
    targetType: "person",
    package: "people",
    commandTargetField: "personId",
    risk: "medium",
    sensitive: { disclosedFields: ["name", "email", "passportNumber"] }
  },
  handler: ({ personId }, { actor }) =>
    Effect.flatMap(SqlClient.SqlClient, (sql) =>
      one(
        `person ${personId}`,
        sql<{ name: string; email: string; passportNumber: string | null }>`
          select name, email, passport_number as "passportNumber" from travel.people
          where id = ${personId} and organization_id = ${actor.organizationId}`
      )
    )
})
