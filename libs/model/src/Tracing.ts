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
): Effect.Effect<Tracer.Span> | undefined => {
  if (!fiber.getFiberRef(FiberRef.currentTracerEnabled)) return undefined
  if (hasOwnTracer(fiber)) return Effect.makeSpan(name, { kind, captureStackTrace: false })
  const bridged = BridgedSpan.start(trace.getTracer("countersign"), name, kind, {
    effect: Context.getOption(fiber.currentContext, Tracer.ParentSpan),
    exported: enclosingSpan(fiber)
  })
  return bridged && Effect.succeed(bridged)
}

const end = (span: Tracer.Span, exit: Exit.Exit<unknown, unknown>): Effect.Effect<void> =>
  Effect.clockWith((clock) =>
    Effect.sync(() => {
      const failed = Exit.isFailure(exit) && !Exit.isInterrupted(exit)
      span.end(clock.unsafeCurrentTimeNanos(), failed ? Exit.fail(codeOf(exit.cause)) : Exit.void)
    })
  )

/**
 * Runs an effect in a span that learns of a failure by its code alone. A tracer records a failed span's error text,
 * and the errors of a handler's own code may quote a payload. The span goes to the host's Effect tracer if it has set
 * one, and otherwise to @opentelemetry/api. With neither, there is no span.
 */
export const traced =
  (name: string, kind: Tracer.SpanKind = "internal") =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.withFiberRuntime((fiber) => {
      const started = start(fiber, name, kind)
      return started ? Effect.acquireUseRelease(started, (span) => Effect.withParentSpan(effect, span), end) : effect
    })

/** Without a span, `Effect.annotateCurrentSpan` builds an exception, stack and all, only to ignore it. */
export const annotate = (attributes: Readonly<Record<string, string | number>>): Effect.Effect<void> =>
  Effect.withFiberRuntime((fiber) => (fiber.currentSpan ? Effect.annotateCurrentSpan(attributes) : Effect.void))
