import * as Otel from "@opentelemetry/api"
import { Cause, Context, Exit, type Option, type Tracer } from "effect"

const kinds: Readonly<Record<Tracer.SpanKind, Otel.SpanKind>> = {
  internal: Otel.SpanKind.INTERNAL,
  server: Otel.SpanKind.SERVER,
  client: Otel.SpanKind.CLIENT,
  producer: Otel.SpanKind.PRODUCER,
  consumer: Otel.SpanKind.CONSUMER
}

/** Codes that say the system is at fault. Any other is a refusal, which is Countersign doing its job. */
const faults = new Set(["ERROR", "UNAVAILABLE", "TOOL_FAILED"])

/** An Effect span that is an OpenTelemetry span underneath. */
export class BridgedSpan implements Tracer.Span {
  readonly _tag = "Span"
  readonly context: Context.Context<never> = Context.empty()
  readonly attributes: Map<string, unknown> = new Map()
  readonly links: ReadonlyArray<Tracer.SpanLink> = []
  readonly traceId: string
  readonly spanId: string
  readonly sampled: boolean
  status: Tracer.SpanStatus = { _tag: "Started", startTime: BigInt(Date.now()) * 1_000_000n }

  private constructor(
    readonly otel: Otel.Span,
    readonly name: string,
    readonly kind: Tracer.SpanKind,
    readonly parent: Option.Option<Tracer.AnySpan>
  ) {
    const { traceId, spanId, traceFlags } = otel.spanContext()
    this.traceId = traceId
    this.spanId = spanId
    this.sampled = (traceFlags & Otel.TraceFlags.SAMPLED) !== 0
  }

  /** Undefined when no SDK is registered. The API then hands back the parent's ids, or zeros. */
  static start(
    tracer: Otel.Tracer,
    name: string,
    kind: Tracer.SpanKind,
    { effect, exported }: { effect: Option.Option<Tracer.AnySpan>; exported: Otel.SpanContext | undefined }
  ): BridgedSpan | undefined {
    // Never `context.active()`: Effect resumes many fibers in one task, so it may be another request's.
    const within = exported ? Otel.trace.setSpanContext(Otel.ROOT_CONTEXT, exported) : Otel.ROOT_CONTEXT
    const otel = tracer.startSpan(name, { kind: kinds[kind] }, within)
    const isNew = otel.spanContext().spanId !== (exported?.spanId ?? Otel.INVALID_SPANID)
    return isNew ? new BridgedSpan(otel, name, kind, effect) : undefined
  }

  attribute(key: string, value: unknown): void {
    this.attributes.set(key, value)
    if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") {
      this.otel.setAttribute(key, value)
    }
  }

  /** Effect makes an event of every log line, and a handler's lines may hold anything. */
  event(): void {}

  addLinks(): void {}

  /** A failure is a code, as `traced` gives it. */
  end(endTime: bigint, exit: Exit.Exit<unknown, unknown>): void {
    this.status = { _tag: "Ended", startTime: this.status.startTime, endTime, exit }
    const code = Exit.isFailure(exit) ? String(Cause.squash(exit.cause)) : undefined
    if (code !== undefined) this.otel.setAttribute("error.type", code)
    if (faults.has(code ?? "") || Number(this.attributes.get("http.response.status_code")) >= 500) {
      this.otel.setStatus({ code: Otel.SpanStatusCode.ERROR })
    }
    this.otel.end()
  }
}
