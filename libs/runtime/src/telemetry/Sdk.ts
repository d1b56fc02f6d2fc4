// Imported only once an endpoint is configured.
import { randomUUID } from "node:crypto"
import { packageVersion as version } from "@countersign/files"
import { context, metrics, trace } from "@opentelemetry/api"
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks"
import { OTLPMetricExporter as JsonMetrics } from "@opentelemetry/exporter-metrics-otlp-http"
import { OTLPMetricExporter as ProtobufMetrics } from "@opentelemetry/exporter-metrics-otlp-proto"
import { OTLPTraceExporter as JsonSpans } from "@opentelemetry/exporter-trace-otlp-http"
import { OTLPTraceExporter as ProtobufSpans } from "@opentelemetry/exporter-trace-otlp-proto"
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources"
import { MeterProvider, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics"
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base"
import type { Destination } from "./Destinations.js"

export interface SdkOptions {
  readonly app: string
  readonly traces: Destination | undefined
  readonly metrics: Destination | undefined
  /** Told when a signal stops getting through, and not again until it has got through. */
  readonly warn: (message: string) => void
}

interface Exporter<Batch> {
  export(batch: Batch, done: (result: { code: number; error?: Error }) => void): void
}

/** The SDK drops what it cannot send without a word. An error's text may quote the URL or the answer. */
const watched = <E extends Exporter<never>>(exporter: E, signal: string, warn: SdkOptions["warn"]): E => {
  const send = exporter.export.bind(exporter)
  let failing = false
  exporter.export = (batch, done) =>
    send(batch, (result) => {
      const { code = "no answer" } = (result.error ?? {}) as { code?: string | number }
      if (result.code !== 0 && !failing) warn(`The OTLP endpoint is not taking ${signal} (${code}). They are dropped.`)
      failing = result.code !== 0
      done(result)
    })
  return exporter
}

const millis = (variable: string, usual: number): number => {
  const given = Number(process.env[variable])
  return given > 0 && given < 2 ** 31 ? given : usual
}

/** Registers providers, where the process has none yet. It gives the function that flushes and stops them. */
export const startSdk = ({ app, warn, ...to }: SdkOptions): (() => Promise<unknown>) => {
  // Without an instance id, replicas would overwrite each other's series.
  const ours = { "service.name": `countersign-${app}`, "service.version": version, "service.instance.id": randomUUID() }
  // No other detector: the one for processes reports the command line, where an upstream's secrets may be.
  const resource = defaultResource()
    .merge(resourceFromAttributes(ours))
    .merge(detectResources({ detectors: [envDetector] }))
  const providers: Array<{ shutdown(): Promise<void> }> = []

  if (to.traces) {
    const Spans = to.traces.protocol === "http/json" ? JsonSpans : ProtobufSpans
    const exporter = watched(new Spans({ url: to.traces.url }), "spans", warn)
    const provider = new BasicTracerProvider({ resource, spanProcessors: [new BatchSpanProcessor(exporter)] })
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
    trace.setGlobalTracerProvider(provider)
    providers.push(provider)
  }
  if (to.metrics) {
    const Metrics = to.metrics.protocol === "http/json" ? JsonMetrics : ProtobufMetrics
    const exportIntervalMillis = millis("OTEL_METRIC_EXPORT_INTERVAL", 60_000)
    const reader = new PeriodicExportingMetricReader({
      exporter: watched(new Metrics({ url: to.metrics.url }), "metrics", warn),
      exportIntervalMillis,
      exportTimeoutMillis: Math.min(millis("OTEL_METRIC_EXPORT_TIMEOUT", 30_000), exportIntervalMillis)
    })
    const provider = new MeterProvider({ resource, readers: [reader] })
    metrics.setGlobalMeterProvider(provider)
    providers.push(provider)
  }
  return () => Promise.allSettled(providers.map((provider) => provider.shutdown()))
}
