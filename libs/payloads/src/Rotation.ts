import { Journal, retryOnConflict } from "@countersign/ledger"
import { draft, InvalidInput, Unavailable } from "@countersign/model"
import { Database } from "@countersign/sql"
import { Effect } from "effect"
import { FingerprintKeys } from "./FingerprintKey.js"
import type { WrappedKey } from "./Keyring.js"
import type { Author } from "./Lifecycle.js"
import { lostStream, readNeededKeys } from "./MasterKeys.js"
import { Payloads } from "./Payloads.js"

export interface Rotation {
  readonly masterKeyId: string
  readonly rewrapped: number
  /** Data keys that are still under another master key, or none, and not under one that is lost. An old key may be destroyed once this is 0. */
  readonly remaining: number
}

const pageRows = 1000
const underAnother =
  "data_key is not null and master_key_id is distinct from $1 and coalesce(master_key_id, '') <> all($2)"

type Needs = Database | FingerprintKeys | Journal | Payloads

/**
 * Records that these keys are lost, and gives all that are. Their payloads stay as they are, in case a key turns up.
 * Only the fingerprints' key is replaced, since no command can run without one.
 */
const giveUp = (
  author: Author,
  ids: ReadonlyArray<string>
): Effect.Effect<ReadonlyArray<string>, InvalidInput | Unavailable, Needs> =>
  Effect.gen(function* () {
    const [database, journal, { keyring }] = yield* Effect.all([Database, Journal, Payloads])
    const missing = (yield* readNeededKeys(database)).filter(({ id }) => !keyring.has(id))
    const recorded = yield* journal.ends(ids.map((id) => lostStream + id))
    const isNew = (id: string): boolean => recorded(lostStream + id).entries.length === 0
    const wrong = ids.find((id) => isNew(id) && !missing.some((key) => key.id === id))
    if (wrong !== undefined) {
      // It is not quoted, in case it is the key itself.
      const message = `lost must name master keys that the ledger needs and this process lacks: ${missing.map(({ id }) => id).join(", ") || "there are none"}.`
      return yield* new InvalidInput({ field: "lost", message })
    }
    const entries = [...new Set(ids)].filter(isNew).map((id) =>
      draft({
        ...author,
        actionName: "countersign.master_key.lost",
        actionKind: "update",
        targetType: "master_key",
        targetId: id,
        stream: lostStream + id,
        streamVersion: 1,
        event: { _tag: "Lost" }
      })
    )
    if (entries.length > 0) yield* journal.commit({ entries, writes: [] })
    if (missing.some(({ id, wrapsFingerprints }) => wrapsFingerprints && ids.includes(id))) {
      yield* (yield* FingerprintKeys).turnOn(author, true)
    }
    return missing.filter(({ id, isLost }) => isLost || ids.includes(id)).map(({ id }) => id)
  }).pipe(retryOnConflict)

/** Wraps every data key, of every organization, under the current master key. It can be stopped and run again. */
export const rotate = (
  author: Author,
  nowLost: ReadonlyArray<string>
): Effect.Effect<Rotation, InvalidInput | Unavailable, Needs> =>
  Effect.gen(function* () {
    const database = yield* Database
    const { keyring } = yield* Payloads
    const masterKeyId = keyring.currentId
    if (masterKeyId === null) {
      return yield* new Unavailable({ reason: "Key", message: "There is no master key. Set COUNTERSIGN_MASTER_KEY." })
    }
    const lost = yield* giveUp(author, nowLost)
    let rewrapped = 0
    for (let after = "00000000-0000-0000-0000-000000000000", pages = 1; ; pages++) {
      const rows = yield* database.query<WrappedKey & { id: string }>(
        `select id, master_key_id as "masterKeyId", data_key as "dataKey" from countersign.payloads
         where ${underAnother} and id > $3 order by id limit ${pageRows}`,
        [masterKeyId, lost, after]
      )
      const changes: Array<{ id: string; before: Buffer; after: Buffer }> = []
      for (const row of rows) {
        const key = yield* keyring.unwrap(row)
        if (key !== undefined) changes.push({ id: row.id, before: row.dataKey, after: keyring.wrap(key).dataKey })
        after = row.id
      }
      // Only where the key is still the one that we read: an erasure may have destroyed it since. Rows are locked in
      // the order of their ids, as an erasure locks them, or the two could deadlock.
      const changed = yield* database.query(
        `with locked as materialized (select id from countersign.payloads where id = any($2::uuid[]) order by id for update)
         update countersign.payloads as p set master_key_id = $1, data_key = c.after
         from unnest($2::uuid[], $3::bytea[], $4::bytea[]) as c (id, before, after) join locked using (id)
         where p.id = c.id and p.data_key = c.before returning 1`,
        [masterKeyId, ...(["id", "before", "after"] as const).map((column) => changes.map((change) => change[column]))]
      )
      rewrapped += changed.length
      if (rows.length < pageRows) break
      if (pages % 20 === 0) yield* Effect.logInfo(`Rewrapped ${rewrapped} data keys so far.`)
    }
    yield* (yield* FingerprintKeys).rewrap
    const { remaining } = yield* database.one<{ remaining: number }>(
      `select ((select count(*) from countersign.payloads where ${underAnother})
         + (select count(*) from countersign.fingerprint_key where ${underAnother}))::integer as remaining`,
      [masterKeyId, lost]
    )
    const entry = draft({
      ...author,
      actionName: "countersign.master_key.rotated",
      actionKind: "update",
      targetType: "master_key",
      targetId: masterKeyId,
      event: { _tag: "Rotated", rewrapped, remaining }
    })
    yield* retryOnConflict((yield* Journal).commit({ entries: [entry], writes: [] }))
    return { masterKeyId, rewrapped, remaining }
  })
