// Which master keys the ledger needs, and what it means that a process lacks one.
import type { Unavailable } from "@countersign/model"
import type { DatabaseService } from "@countersign/sql"
import { Context, Effect } from "effect"
import type { Keyring } from "./Keyring.js"

/** A key that an operator has given up has one entry, in the stream of this prefix and its id. */
export const lostStream = "lost_master_key/"

export interface NeededKey {
  readonly id: string
  readonly wrapsFingerprints: boolean
  readonly isLost: boolean
}

/** It skips from each key to the next in `payloads_master_key`, so it reads a row for each key and not each payload. */
export const readNeededKeys = ({ query }: DatabaseService): Effect.Effect<ReadonlyArray<NeededKey>, Unavailable> =>
  query<NeededKey>(
    `with recursive used (id) as (
       select min(master_key_id) from countersign.payloads
       union all
       select (select min(master_key_id) from countersign.payloads where master_key_id > used.id)
       from used where used.id is not null
     )
     select id, bool_or(fingerprints) as "wrapsFingerprints",
       (select true from countersign.entries where stream = $1 || needed.id and stream_version = 1) is not null as "isLost"
     from (select id, false from used union all select master_key_id, true from countersign.fingerprint_key)
       as needed (id, fingerprints)
     where id is not null group by needed.id order by needed.id`,
    [lostStream]
  )

export interface KeyProblem {
  /** The keys that the ledger needs and the process lacks. */
  readonly missing: ReadonlyArray<string>
  /** It was given keys, and they are not this ledger's. A process with none may be so by design. */
  readonly isWrong: boolean
  readonly message: string
}

export const readKeyProblem = (
  database: DatabaseService,
  { currentId, has, file }: Keyring
): Effect.Effect<KeyProblem | undefined, Unavailable> =>
  Effect.map(readNeededKeys(database), (all) => {
    const needed = all.filter(({ isLost, wrapsFingerprints }) => wrapsFingerprints || !isLost)
    const lacking = needed.filter(({ id }) => !has(id))
    if (lacking.length === 0) return undefined
    const missing = lacking.map(({ id }) => id)
    const stopsCommands = lacking.some(({ wrapsFingerprints }) => wrapsFingerprints)
    const message = [
      `This process lacks the ledger's master key ${missing.join(" and ")},`,
      `so it cannot ${stopsCommands ? "run commands or " : ""}read what is under it.`,
      currentId === null ? "What it stores is under no key." : `Its own key is ${currentId}.`,
      `Add the missing key to COUNTERSIGN_MASTER_KEY${file === undefined ? "" : `, or restore ${file}`}.`,
      `If it is lost for good, run \`countersign payloads rotate-key ${missing.map((id) => `--lost ${id}`).join(" ")}\`.`
    ].join(" ")
    return { missing, message, isWrong: currentId !== null && (stopsCommands || lacking.length === needed.length) }
  })

/**
 * Whether a wrong key stops the start. It does for our own servers and workers, which halts a bad rollout. An
 * application and an operator's command go on, since they must still be able to record, revoke, erase and repair.
 */
export class RefusesWrongKey extends Context.Reference<RefusesWrongKey>()("countersign/RefusesWrongKey", {
  defaultValue: (): boolean => false
}) {}
