import { isSpanContextValid, trace } from "@opentelemetry/api"
import { Predicate } from "effect"

/** Fills in an absent `traceId` from the active span. What is not an object is left for the service to refuse. */
export const withTrace = <A>(value: A): A => {
  const span = trace.getActiveSpan()?.spanContext()
  if (span === undefined || !isSpanContextValid(span) || !Predicate.isRecord(value)) return value
  return { ...value, traceId: value.traceId ?? span.traceId }
}
