import { SqlClient } from "@effect/sql/SqlClient"
import { defineTool, executeAdmittedCreatedTargetCommand } from "countersign"
import { Effect, Schema } from "effect"

export const personTool = ({
  action = {},
  metadata = {},
  after = Effect.void,
  execute = executeAdmittedCreatedTargetCommand
} = {}) =>
  defineTool({
    name: "create_person",
    description: "",
    input: Schema.Struct({ name: Schema.String }),
    action: { name: "person.create", targetType: "person", risk: "medium", createdTarget: {}, ...action },
    handler: ({ name }, { admitted }) =>
      Effect.flatMap(SqlClient, (sql) =>
        execute(
          { admitted, ...metadata },
          {
            create: () =>
              sql`insert into people (name) values (${name}) returning id::text`.pipe(
                Effect.zipLeft(after),
                Effect.map(([{ id }]) => ({ value: { id, from: "create" }, targetId: id }))
              ),
            replay: ({ reference }) => Effect.succeed({ id: reference.id, from: reference.type })
          }
        )
      )
  })

export const people = Effect.flatMap(SqlClient, (sql) =>
  Effect.map(sql`select name from people`, (rows) => rows.map(({ name }) => name))
)

/** What only the table's owner can do. */
export const tamper = (statement) =>
  Effect.flatMap(SqlClient, (sql) =>
    Effect.forEach(
      [
        "alter table countersign.entries disable trigger append_only",
        statement,
        "alter table countersign.entries enable always trigger append_only"
      ],
      (text) => sql.unsafe(text)
    )
  )
