// A text that is one of our ids needs no index, so it is found while the worker is away. A command's id is in none.
import { entryColumns, matching } from "@countersign/ledger"
import { isUuid } from "@countersign/model"
import { type Bind, keyset } from "@countersign/sql"
import type { Query } from "./Query.js"

/** A delegation has an entry for each use of its budget, and those are left to the index. */
const firstEvents = 200

/** The kind of stream, by how its id is written. A command that was claimed again has a count after its id. */
const kinds: ReadonlyArray<readonly [string, RegExp]> = [
  ["command", /^([0-9a-f]{32})(?:\.\d+)?$/],
  ["approval", /^(apr_[0-9a-f]{32})$/],
  ["standing", /^(sta_[0-9a-f]{32})$/],
  ["delegation", /^(dlg_[0-9a-f]{32})$/]
]

const conditionFor = (bind: Bind, text: string): string | undefined => {
  if (isUuid(text)) return `e.id = ${bind(text)}`
  const [stream] = kinds.flatMap(([kind, pattern]) => (pattern.exec(text) ?? []).slice(1).map((id) => `${kind}/${id}`))
  return stream && `e.stream = ${bind(stream)} and e.stream_version <= ${firstEvents}`
}

/** Selects a page of the entries of the thing whose id the text is. Undefined if it is no id. */
export const entriesById = (bind: Bind, query: Query): string | undefined => {
  const condition = conditionFor(bind, query.text.trim().toLowerCase())
  // `offset 0` keeps the planner from walking the ledger by time to fill the page.
  return (
    condition &&
    `select ${entryColumns} from (select * from countersign.entries as e where ${condition} offset 0) as e
     where ${matching(bind, query)} ${keyset(bind, "e.occurred_at", "e.id", query)}`
  )
}
