import { type FunctionSinkOptions, guardedDatabaseSink, type Sink, type SinkNeeds } from "@countersign/export"
import type { Entry, Position } from "@countersign/model"
import type { Effect } from "effect"
import type pg from "pg"
import { callback } from "./Bridge.js"
import { lendClient } from "./LentClient.js"

interface SinkContext {
  /** Queries in the transaction that moves the checkpoint. It is void once the function has ended. */
  readonly client: pg.PoolClient
  readonly signal: AbortSignal
}

interface TransactionalSinkOptions extends FunctionSinkOptions {
  readonly write: (entries: ReadonlyArray<Entry>, context: SinkContext) => unknown
  /** After a reset: remove what was written for entries after this place, or all of it when there is none. */
  readonly clear: (after: Position | undefined, context: SinkContext) => unknown
}

const lending =
  <A>(code: (given: A, context: SinkContext) => unknown) =>
  (given: A): Effect.Effect<unknown, unknown, SinkNeeds> =>
    callback<unknown, SinkNeeds>(({ run, signal }) => code(given, { client: lendClient(run), signal }))

/** Writes to the ledger's own database, and so takes each entry exactly once. */
export const transactionalSink = ({ write, clear, ...options }: TransactionalSinkOptions): Sink =>
  guardedDatabaseSink({ ...options, write: lending(write), clear: lending(clear) })
