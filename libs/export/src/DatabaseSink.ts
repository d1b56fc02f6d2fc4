import type { Entry, Position, Unavailable } from "@countersign/model"
import type { Database } from "@countersign/sql"
import { Effect } from "effect"
import { openSink, type Sink } from "./Sink.js"

export interface DatabaseSinkOptions {
  /** Runs in the transaction that moves the checkpoint, so each entry is written exactly once. */
  readonly write: (entries: ReadonlyArray<Entry>) => Effect.Effect<unknown, Unavailable, Database>
  /**
   * Removes what was written for entries after `after`, or everything when that is undefined. `exporters reset` needs
   * no configuration, so it only moves the checkpoint. The worker then calls this, in a transaction, before it writes.
   */
  readonly clear: (after: Position | undefined) => Effect.Effect<unknown, Unavailable, Database>
}

/** A sink in the ledger's own database. */
export const databaseSink = ({ write, clear }: DatabaseSinkOptions): Sink => ({
  [openSink]: () => Effect.succeed({ deliver: write, clear, transactional: true })
})
