import { randomUUID } from "node:crypto"
import { SqlClient } from "@effect/sql"
import { ToolActionPolicyGate } from "countersign"
import { Effect } from "effect"
import { createPerson } from "../office/People.js"
import { agent } from "./Cast.js"
import { type Chapter, check } from "./Chapter.js"

export const creating: Chapter = {
  title: "An agent creates a person, and retries",
  play: Effect.gen(function* () {
    const gate = yield* ToolActionPolicyGate
    const sql = yield* SqlClient.SqlClient
    const idempotencyKey = randomUUID()
    const person = { name: "Cleo Fictional", email: `cleo.${idempotencyKey}@example.test` }
    const create = gate.call(agent, createPerson, person, { idempotencyKey })

    const first = yield* create
    yield* check(!first.replayed, `The agent creates ${person.name}, who becomes ${first.value.personId}.`)

    const retry = yield* create
    const rows = yield* sql`select from travel.people where email = ${person.email}`
    yield* check(
      retry.replayed && retry.value.personId === first.value.personId && rows.length === 1,
      "It retries with the same key and gets the same person. There is no duplicate."
    )
  })
}
