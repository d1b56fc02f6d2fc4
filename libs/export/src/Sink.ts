import type { Entry, Unavailable } from "@countersign/model"
import type { Effect, Scope } from "effect"

export const openSink: unique symbol = Symbol.for("countersign/Sink")

/** Succeeds only once the sink holds the entries durably. */
export type Deliver = (entries: ReadonlyArray<Entry>) => Effect.Effect<void, Unavailable>

/** Where an exporter delivers. */
export interface Sink {
  readonly [openSink]: Effect.Effect<Deliver, Unavailable, Scope.Scope>
}
