import type { Entry, InvalidConfig, Position, Probe, Unavailable } from "@countersign/model"
import type { Database } from "@countersign/sql"
import type { SqlClient } from "@effect/sql/SqlClient"
import { Data, type Effect, type Scope } from "effect"

export const openSink: unique symbol = Symbol.for("countersign/Sink")

/** Where an exporter stands when it opens its sink. */
export interface Place {
  readonly name: string
  /** The checkpoint. Undefined at the start. */
  readonly after: Position | undefined
  /** Changes with each reset. Within one run, an entry that comes again is a repeat. In a new run it is wanted again. */
  readonly run: string
  /** Whether the ledger still has an entry that the sink holds. If it does, the sink has had every earlier one. */
  readonly survives: (place: Position) => Effect.Effect<boolean, Unavailable>
}

/** The receiver's protocol forbids sending this again. Nothing may be skipped either, so the exporter pauses. */
export class Rejected extends Data.TaggedError("Rejected")<{ readonly message: string }> {}

export type SinkNeeds = Database | SqlClient

export interface OpenSink {
  /** Succeeds only once the sink holds the entries durably. There is at least one. */
  readonly deliver: (entries: ReadonlyArray<Entry>) => Effect.Effect<unknown, Unavailable | Rejected, SinkNeeds>
  /** Cuts a batch into deliveries. The checkpoint moves after each, so a receiver that rations them still gets all. */
  readonly split?: (entries: ReadonlyArray<Entry>) => ReadonlyArray<ReadonlyArray<Entry>>
  /** Called after a reset, before anything is delivered. */
  readonly clear?: (after: Position | undefined) => Effect.Effect<unknown, Unavailable, SinkNeeds>
  /** Whether `deliver` and `clear` run in the transaction that moves the checkpoint. */
  readonly transactional?: boolean
}

/** Where an exporter delivers. Only the worker that runs the exporter opens it, and needs its secrets. */
export interface Sink {
  readonly [openSink]: (place: Place) => Effect.Effect<OpenSink, InvalidConfig | Unavailable, Scope.Scope>
}

// It is left out of `Sink`, which is public.
const probeKey = Symbol.for("countersign/Sink/probe")

export const withProbe = (probe: Probe, sink: Sink): Sink => Object.assign(sink, { [probeKey]: probe })

/** Undefined for a sink that can be tried only by delivering to it. */
export const probeOf = (sink: Sink & { readonly [probeKey]?: Probe }): Probe | undefined => sink[probeKey]
