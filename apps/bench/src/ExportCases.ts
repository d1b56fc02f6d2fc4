import { randomUUID } from "node:crypto"
import { EventEmitter, once } from "node:events"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import { functionSink, jsonLinesFile, type Ledger, openLedger, type Sink } from "countersign/promises"
import pg from "pg"
import { type Case, expectCount, rateOf } from "./Case.js"
import { entry } from "./Contender.js"
import { countLines, inScratchFolder } from "./Files.js"

/** Opens a ledger whose worker has one new exporter, of one organization. */
const withExporter = async <A>(
  databaseUrl: string,
  organizationId: string,
  sink: Sink,
  use: (ledger: Ledger) => Promise<A>
): Promise<A> => {
  const exporters = [{ name: randomUUID(), filter: { organizationId }, sink }]
  const ledger = await openLedger({ databaseUrl, config: { exporters, search: false } })
  return use(ledger).finally(ledger.close)
}

const fill = async (databaseUrl: string, count: number): Promise<string> => {
  const organizationId = randomUUID()
  const ledger = await openLedger({ databaseUrl, config: { search: false } })
  try {
    for (let left = count; left > 0; left -= 10_000) {
      await ledger.appendMany(Array.from({ length: Math.min(left, 10_000) }, () => entry(organizationId, randomUUID())))
    }
    // A worker seals before it exports, which is not what these cases measure.
    await ledger.worker.runOnce()
  } finally {
    await ledger.close()
  }
  // Autovacuum would do this at some point in the rounds, and change the plan.
  const pool = new pg.Pool({ connectionString: databaseUrl })
  await pool.query("vacuum analyze").finally(() => pool.end())
  return organizationId
}

/** The most that the whole process holds in its heap and in buffers during `work`, without the garbage. */
const peakMebibytes = async (work: () => Promise<unknown>): Promise<number> => {
  setFlagsFromString("--expose-gc")
  const collect = runInNewContext("gc") as () => void
  const live = (): number => {
    collect()
    const { heapUsed, arrayBuffers } = process.memoryUsage()
    return heapUsed + arrayBuffers
  }
  let peak = 0
  const sampler = setInterval(() => (peak = Math.max(peak, live())), 100)
  await work().finally(() => clearInterval(sampler))
  return peak / 2 ** 20
}

const longestDelay = (databaseUrl: string): Promise<number> => {
  const organizationId = randomUUID()
  const arrivals = new EventEmitter()
  const sink = functionSink((entries) => entries.map(({ targetId }) => arrivals.emit(targetId)))
  return withExporter(databaseUrl, organizationId, sink, async (ledger) => {
    const delay = async (): Promise<number> => {
      const id = randomUUID()
      const started = performance.now()
      await Promise.all([
        once(arrivals, id, { signal: AbortSignal.timeout(60_000) }),
        ledger.append(entry(organizationId, id))
      ])
      return performance.now() - started
    }
    const stop = new AbortController()
    const working = ledger.worker.run({ signal: stop.signal })
    // The first waits for the worker to start.
    await delay()
    const delays: Array<number> = []
    for (let sample = 0; sample < 10; sample++) {
      // The pauses differ, so that the appends fall all over the polling interval.
      await sleep(400 + 20 * sample)
      delays.push(await delay())
    }
    stop.abort()
    await working
    return Math.max(...delays)
  })
}

/** A file exporter gets the same backlog in every round. */
export const exportCases = (databaseUrl: string, count: number): ReadonlyArray<Case> => {
  let backlog: Promise<string> | undefined

  const toFile = async (observe: (work: () => Promise<unknown>) => Promise<number>): Promise<number> => {
    const organizationId = await (backlog ??= fill(databaseUrl, count))
    return inScratchFolder(async (folder) => {
      const sink = jsonLinesFile(join(folder, "entries.jsonl"))
      const figure = await withExporter(databaseUrl, organizationId, sink, ({ worker }) => observe(worker.runOnce))
      expectCount("lines", await countLines(folder), count)
      return figure
    })
  }

  return [
    { name: "export", callers: 1, rounds: 3, ours: () => toFile((work) => rateOf(count, work)) },
    {
      name: "export-memory",
      callers: 1,
      unit: "MiB in use at the peak",
      rounds: 1,
      onlyByName: true,
      ours: () => toFile(peakMebibytes)
    },
    {
      name: "export-delay",
      callers: 1,
      unit: "ms, the longest of 10",
      rounds: 1,
      ours: () => longestDelay(databaseUrl)
    }
  ]
}
