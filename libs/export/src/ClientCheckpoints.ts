// Checkpoints of readers that do not hold the database's credentials, and whose word is therefore checked.
import { Cursor, decoder, encodeCursor, InvalidInput, isUuid, type Position, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect, Schema } from "effect"

interface Key {
  readonly organizationId: string
  readonly name: string
}

/** No exporter may have a name with this prefix. */
const rowName = ({ organizationId, name }: Key): string =>
  `countersign:${encodeURIComponent(organizationId)}/${encodeURIComponent(name)}`

const decodeMove = decoder(Schema.Struct({ from: Schema.NullOr(Cursor(isUuid)), to: Cursor(isUuid) }), "move")

const isBefore = (a: Position, b: Position): boolean => a.time < b.time || (a.time === b.time && a.id < b.id)

/** Null until it is first advanced. */
export const readCheckpoint = (key: Key): Effect.Effect<string | null, Unavailable, Database> =>
  Effect.flatMap(Database, (database) =>
    database.query<Position>(
      "select countersign.rfc3339(occurred_at) as time, entry_id as id from countersign.checkpoints where name = $1",
      [rowName(key)]
    )
  ).pipe(Effect.map(([position]) => (position ? encodeCursor(position) : null)))

/** Moves it forward to an entry of its organization, if it is at `from`. Returns where it then stands. */
export const advanceCheckpoint = (
  key: Key,
  move: { readonly from: string | null; readonly to: string }
): Effect.Effect<string | null, InvalidInput | Unavailable, Database> =>
  Effect.gen(function* () {
    const database = yield* Database
    const { from, to } = yield* decodeMove(move)
    if (from !== null && isBefore(to, from)) {
      return yield* new InvalidInput({ field: "to", message: "to is before from. To read again, use a new name." })
    }
    const [entry] = yield* database.query<{ settled: boolean }>(
      `select occurred_at < (select horizon from countersign.horizon()) as settled from countersign.entries
       where id = $1 and occurred_at = $2 and organization_id = $3`,
      [to.id, to.time, key.organizationId]
    )
    if (entry === undefined) {
      return yield* new InvalidInput({ field: "to", message: "to is not the cursor of an entry in this organization." })
    }
    // A list's cursor can be past an entry that is yet to commit, which the checkpoint would then skip.
    if (!entry.settled) {
      const message = "A transaction that began before that entry is still open. Try again once it has ended."
      return yield* new Unavailable({ reason: "Contention", message })
    }
    const moved = yield* from === null
      ? database.query(
          `insert into countersign.checkpoints (name, occurred_at, entry_id, filter) values ($1, $2, $3, $4)
           on conflict do nothing returning 1`,
          [rowName(key), to.time, to.id, JSON.stringify({ organizationId: key.organizationId })]
        )
      : database.query(
          `update countersign.checkpoints set occurred_at = $2, entry_id = $3, updated_at = now()
           where name = $1 and occurred_at = $4 and entry_id = $5 returning 1`,
          [rowName(key), to.time, to.id, from.time, from.id]
        )
    return moved.length === 1 ? move.to : yield* readCheckpoint(key)
  })
