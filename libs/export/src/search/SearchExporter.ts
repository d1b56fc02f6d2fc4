import type { Entry, Position, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"
import type { Exporter } from "../Exporter.js"
import { openSink } from "../Sink.js"
import { wordsOf } from "./Words.js"

export const searchName = "search"

const deliver = (entries: ReadonlyArray<Entry>): Effect.Effect<unknown, Unavailable, Database> =>
  Effect.flatMap(Database, ({ query }) =>
    query(
      `insert into countersign.search_words (entry_id, occurred_at, organization_id, words)
       select id, time, organization, array_to_tsvector(string_to_array(words, ' '))
       from unnest($1::uuid[], $2::timestamptz[], $3::text[], $4::text[]) as batch (id, time, organization, words)`,
      [
        ...(["id", "occurredAt", "organizationId"] as const).map((field) => entries.map((entry) => entry[field])),
        entries.map(wordsOf)
      ]
    )
  )

const clear = (after: Position | undefined): Effect.Effect<unknown, Unavailable, Database> =>
  Effect.flatMap(Database, ({ query }) =>
    after === undefined
      ? query("delete from countersign.search_words")
      : query("delete from countersign.search_words where (occurred_at, entry_id) > ($1, $2)", [after.time, after.id])
  )

/** It commits with its checkpoint, so each entry is indexed exactly once. */
export const searchExporter: Exporter = {
  name: searchName,
  sink: { [openSink]: () => Effect.succeed({ deliver, clear, transactional: true }) }
}
