import { LedgerStore } from "@countersign/ledger"
import type { Entry, EntryInput } from "@countersign/model"
import { Database, type DatabaseOptions } from "@countersign/sql"
import { anEntry, start } from "@countersign/testing"
import { Effect, Fiber } from "effect"
import { onTestFinished } from "vitest"
import { runExporter, superviseExporter } from "./Delivery.js"
import type { Exporter } from "./Exporter.js"
import { ExporterService } from "./ExporterService.js"
import type { Sink } from "./Sink.js"
import { functionSink } from "./sinks/Function.js"

export const patiently = { timeout: 20_000, interval: 20 }

export const targetsOf = (entries: ReadonlyArray<Entry>) => entries.map(({ targetId }) => targetId)

/** It leaves out the entries that operating it makes. */
export const exporter = (sink: Sink, name = "a"): Exporter => ({ name, filter: { targetType: "booking" }, sink })

export const collector = () => {
  const seen: Array<string> = []
  return { seen, sink: functionSink((entries) => seen.push(...targetsOf(entries))) }
}

export const hostile = {
  principalId: "=1+1",
  targetId: ' @SUM(1);-2,"x"',
  summary: '"a",\r\n\u001b[31m<script>\u2028é😀'
} satisfies Partial<EntryInput>

export const open = async (database?: DatabaseOptions) => {
  const harness = await start({}, database)
  const { run, fail } = harness
  const [ledger, service, { query }] = await run(Effect.all([LedgerStore, ExporterService, Database]))
  return {
    ...harness,
    ledger,
    service,
    sql: (text: string) => run(query(text)),
    append: async (...some: ReadonlyArray<string | Partial<EntryInput>>) => {
      const inputs = some.map((each) => anEntry(typeof each === "string" ? { targetId: each } : each))
      return (await run(ledger.appendMany(inputs))).map(({ entry }) => entry)
    },
    once: (sink: Sink, name?: string) => run(runExporter(exporter(sink, name))),
    failing: async (sink: Sink, name?: string) => (await fail(runExporter(exporter(sink, name)))).message,
    status: async (name = "a") => (await run(service.list())).find((each) => each.name === name)!,
    supervise: async (sink: Sink, name?: string) => {
      const fiber = await run(Effect.forkDaemon(superviseExporter(exporter(sink, name))))
      const stop = async () => void (await Effect.runPromise(Fiber.interrupt(fiber)))
      onTestFinished(stop)
      return stop
    }
  }
}
