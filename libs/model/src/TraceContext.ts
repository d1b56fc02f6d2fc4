// Which trace a fiber is in, and how that crosses to other processes and to code without Effect.
import { context, isSpanContextValid, type SpanContext, trace, TraceFlags } from "@opentelemetry/api"
import { Context, Effect, type Fiber, Option, Tracer } from "effect"
import { BridgedSpan } from "./BridgedSpan.js"

type AnyFiber = Fiber.RuntimeFiber<unknown, unknown>

const defaultTracer = Effect.runSync(Effect.tracer)

export const hasOwnTracer = (fiber: AnyFiber): boolean => fiber.currentTracer !== defaultTracer

/** Holds what Effect's own spans have no place for, such as the trace state. */
class Original extends Context.Tag("countersign/OriginalSpanContext")<Original, SpanContext>() {}

const idsOf = (span: Tracer.AnySpan): SpanContext =>
  Option.getOrElse(Context.getOption(span.context, Original), () => ({
    traceId: span.traceId,
    spanId: span.spanId,
    traceFlags: span.sampled ? TraceFlags.SAMPLED : TraceFlags.NONE,
    isRemote: span._tag === "ExternalSpan"
  }))

/** The nearest span that is known outside this process. Those of Effect's default tracer go nowhere. */
export const enclosingSpan = (fiber: AnyFiber): SpanContext | undefined => {
  for (let span = fiber.currentSpan; span !== undefined;) {
    if (span instanceof BridgedSpan) return span.otel.spanContext()
    if (span._tag === "ExternalSpan" || hasOwnTracer(fiber)) {
      const ids = idsOf(span)
      if (isSpanContextValid(ids)) return ids
    }
    span = span._tag === "Span" ? Option.getOrUndefined(span.parent) : undefined
  }
  return undefined
}

export const currentTrace: Effect.Effect<SpanContext | undefined> = Effect.withFiberRuntime((fiber) =>
  Effect.succeed(enclosingSpan(fiber))
)

export const toTraceparent = ({ traceId, spanId, traceFlags }: SpanContext): string =>
  `00-${traceId}-${spanId}-0${traceFlags & TraceFlags.SAMPLED}`

const traceparentShape = /^(?!ff)([\da-f]{2})-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(-.*)?$/

/** W3C Trace Context says to ignore a value that is not valid. Only a later version may have more fields. */
export const fromTraceparent = (value: unknown): SpanContext | undefined => {
  const [, version, traceId = "", spanId = "", flags = "", more] =
    (typeof value === "string" && traceparentShape.exec(value)) || []
  const ids = { traceId, spanId, traceFlags: Number.parseInt(flags, 16) & TraceFlags.SAMPLED, isRemote: true }
  return isSpanContextValid(ids) && !(version === "00" && more) ? ids : undefined
}

export const toExternalSpan = (ids: SpanContext): Tracer.ExternalSpan =>
  Tracer.externalSpan({
    traceId: ids.traceId,
    spanId: ids.spanId,
    sampled: (ids.traceFlags & TraceFlags.SAMPLED) !== 0,
    context: Context.make(Original, ids)
  })

/** Continues a trace that began elsewhere, if there is one. */
export const inTrace =
  (parent: SpanContext | undefined) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    parent === undefined ? effect : Effect.withParentSpan(effect, toExternalSpan(parent))

/** Gives a function that runs code with this fiber's span as the active one, so that its own spans nest there. */
export const activator: Effect.Effect<<A>(code: () => A) => A> = Effect.withFiberRuntime(({ currentSpan: span }) =>
  Effect.succeed(<A>(code: () => A): A =>
    span instanceof BridgedSpan ? context.with(trace.setSpan(context.active(), span.otel), code) : code()
  )
)
