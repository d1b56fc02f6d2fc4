import { lagOf } from "@countersign/export"
import type { Unavailable } from "@countersign/model"
import { labelOf, readCheckpoint } from "@countersign/proof"
import { Database } from "@countersign/sql"
import { Effect, Either } from "effect"
import { readAnyHead } from "./TreeStore.js"

export interface LogStatus {
  readonly sealed: number
  /** Unless `exact`, there may be more. */
  readonly unsealed: number
  readonly exact: boolean
  /** The age of the oldest unsealed entry. */
  readonly lagSeconds: number
  /** `signatures` are the keys that it names. Only `verify` checks them. */
  readonly checkpoint: Readonly<{ size: number; signatures: ReadonlyArray<string> }> | null
  /** Why a worker will not make the next checkpoint. */
  readonly problem: string | null
}

export const readLogStatus: Effect.Effect<LogStatus, Unavailable, Database> = Effect.gen(function* () {
  const head = yield* readAnyHead(yield* Database)
  const place = { occurredAt: head?.last?.time ?? null, entryId: head?.last?.id ?? null }
  const { behind, exact, lagSeconds } = yield* lagOf({ name: "log", filter: {}, ...place })
  const stored = Either.getOrUndefined(readCheckpoint(head?.checkpoint ?? "", "It"))
  return {
    sealed: head?.size ?? 0,
    unsealed: behind,
    exact,
    lagSeconds,
    checkpoint: stored ? { size: stored.size, signatures: stored.signatures.map(labelOf) } : null,
    problem: head ? head.problem : "The log's row is missing. Run `countersign verify`."
  }
})
