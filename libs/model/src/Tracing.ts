import { trace } from "@opentelemetry/api"
import { Cause, Context, Effect, Exit, type Fiber, FiberRef, Predicate, Tracer } from "effect"
import { BridgedSpan } from "./BridgedSpan.js"
import { enclosingSpan, hasOwnTracer } from "./TraceContext.js"

const codeOf = (cause: Cause.Cause<unknown>): string => {
  const error = Cause.squash(cause)
  return Predicate.hasProperty(error, "code") && typeof error.code === "string" ? error.code : "ERROR"
}

// The bridge is not installed as Effect's tracer, which would also export libraries' spans, with their query strings
// and error texts.
const start = (
  fiber: Fiber.RuntimeFiber<unknown, unknown>,
  name: string,
  kind: Tracer.SpanKind
): Effect.Effect<Tracer.Span> => {
  const bridged =
    hasOwnTracer(fiber) || !fiber.getFiberRef(FiberRef.currentTracerEnabled)
      ? undefined
      : BridgedSpan.start(trace.getTracer("countersign"), name, kind, {
          effect: Context.getOption(fiber.currentContext, Tracer.ParentSpan),
          exported: enclosingSpan(fiber)
        })
  return bridged ? Effect.succeed(bridged) : Effect.makeSpan(name, { kind, captureStackTrace: false })
}

/**
 * Runs an effect in a span that learns of a failure by its code alone. A tracer records a failed span's error text,
 * and the errors of a handler's own code may quote a payload. The span goes to the host's Effect tracer if it has set
 * one, and otherwise to @opentelemetry/api.
 */
export const traced =
  (name: string, kind: Tracer.SpanKind = "internal") =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.acquireUseRelease(
      Effect.withFiberRuntime<Tracer.Span>((fiber) => start(fiber, name, kind)),
      (span) => Effect.withParentSpan(effect, span),
      (span, exit) =>
        Effect.clockWith((clock) =>
          Effect.sync(() => {
            const failed = Exit.isFailure(exit) && !Exit.isInterrupted(exit)
            span.end(clock.unsafeCurrentTimeNanos(), failed ? Exit.fail(codeOf(exit.cause)) : Exit.void)
          })
        )
    )
