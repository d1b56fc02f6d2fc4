import { fromTraceparent, inTrace, traced } from "@countersign/model"
import { type Effect, Predicate } from "effect"

/** Runs a job in the trace that enqueued it. */
export const inJobSpan = <A, E, R>(task: string, ids: unknown, job: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  job.pipe(
    traced(`process ${task}`, "consumer"),
    inTrace(Predicate.hasProperty(ids, "traceparent") ? fromTraceparent(ids.traceparent) : undefined)
  )
