import { mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import type { ServerResponse } from "node:http"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import {
  anEntry,
  cli,
  findPostgres,
  receiver,
  repositoryRoot,
  serverDatabase,
  sqlOn,
  startPostgres,
  throughPgBouncer,
  webhookSecret
} from "@countersign/testing"
import { migrate, openLedger } from "countersign/promises"
import { FastCheck } from "effect"
import { expect, it, onTestFinished, vi } from "vitest"

const seed = Number(process.env.SEED ?? 1)
const until = (condition: () => unknown) => vi.waitUntil(condition, { timeout: 60_000, interval: 100 })

/** Real workers, whose hydrator and flaky sink are a server of ours that can keep them waiting. */
const stage = async (databaseUrl: string, workerUrl = databaseUrl) => {
  const faults = FastCheck.sample(FastCheck.constantFrom("none", "none", "none", "refuse", "hang up"), {
    seed,
    numRuns: 1000
  })
  const held = { jobs: [] as Array<ServerResponse>, batches: [] as Array<ServerResponse>, now: false }
  const accepted: Array<string> = []
  const { url, received } = await receiver((response, { path, body }) => {
    if (path !== "/entries") return held.now ? held.jobs.push(response) : response.end("a note")
    const fault = faults.shift()
    if (fault === "refuse") return response.writeHead(500).end()
    accepted.push(...JSON.parse(body).entries.map(({ id }) => id))
    if (fault === "hang up") return response.destroy()
    return held.now ? held.batches.push(response) : response.end()
  })

  const { start, cwd } = cli({ DATABASE_URL: workerUrl, COUNTERSIGN_HEALTH_PORT: "0" }, "worker")
  mkdirSync(join(cwd, "node_modules"))
  symlinkSync(repositoryRoot, join(cwd, "node_modules/countersign"))
  writeFileSync(
    join(cwd, "effect.config.ts"),
    `import { webhookSink } from "countersign"
     export default {
       worker: { lease: "3 seconds", concurrency: 2 },
       hydrators: { notes: async (key) => (await fetch("${url}/notes/" + key)).text() },
       exporters: [{ name: "siem", sink: webhookSink({ url: "${url}/entries", secret: "${webhookSecret}", maxBodyBytes: 16384 }) }]
     }`
  )
  const worker = async () => {
    const running = start([])
    const address = () => /http:\S+\/v1\/health/.exec(running.output.stderr)?.[0]
    await until(() => address() !== undefined || running.child.exitCode !== null)
    expect(address(), running.output.stderr).toBeDefined()
    const probe = async (name: string) => (await fetch(`${address()}/${name}`)).status
    await until(async () => (await probe("ready")) === 200)
    return { ...running, probe }
  }

  const ledger = await openLedger({ databaseUrl })
  onTestFinished(ledger.close)
  let declared = 0
  const declare = async (count: number) => {
    for (const end = declared + count; declared < end; declared++) {
      const source = { hydrator: "notes", key: String(declared) }
      await ledger.append(anEntry(), { attachments: [{ payloadKind: "note", source }] })
    }
  }
  const column = async (text: string) => (await sqlOn(databaseUrl, text)).map((row) => Object.values(row)[0])

  const expectAllDone = async () => {
    await until(async () => (await column("select id from countersign_jobs.jobs")).length === 0)
    const ids = await column("select id from countersign.entries order by occurred_at, id")
    // One entry that declares each payload, and one for its hydration.
    expect(ids, `seed ${seed}`).toHaveLength(2 * declared)
    await until(async () => accepted.includes(ids.at(-1)) && !(await ledger.search({ text: "" })).behindSince)
    expect([...new Set(accepted)], `seed ${seed}`).toEqual(ids)
    expect(await column("select entry_id from countersign.search_words order by occurred_at, entry_id")).toEqual(ids)
  }
  return { held, received, worker, declare, column, expectAllDone }
}

it.each([
  ["directly", (url: string) => url],
  ["through PgBouncer", throughPgBouncer]
])(
  "loses no entry and no job when two workers that connect %s are killed at work",
  { timeout: 180_000 },
  async (_, route) => {
    const databaseUrl = await serverDatabase()
    const { held, worker, declare, column, expectAllDone } = await stage(databaseUrl, await route(databaseUrl))
    const doomed = await Promise.all([worker(), worker()])
    await declare(10)
    await expectAllDone()

    held.now = true
    await declare(40)
    await until(() => held.jobs.length === 4 && held.batches.length > 0)
    expect(await column("select distinct locked_by from countersign_jobs.jobs where locked_by > ''")).toHaveLength(2)
    for (const { child } of doomed) child.kill("SIGKILL")
    await Promise.all(doomed.map(({ finished }) => finished))
    held.now = false
    // This spares the test the 15 seconds of an exporter's lease. The jobs' locks are left to the heartbeats.
    await column("update countersign.exporters set lease_until = now()")

    const heir = await worker()
    await expectAllDone()
    heir.child.kill("SIGTERM")
    expect(await heir.finished).toMatchObject({ status: 0, stderr: expect.stringContaining("has gone silent") })
    expect(await column("select pool_id from countersign.workers")).toEqual([])
  }
)

it(
  "rides out a database crash that outlasts the lease, and takes no live worker for dead",
  { timeout: 180_000 },
  async () => {
    const server = await startPostgres(findPostgres()!)
    onTestFinished(server.stop)
    await migrate({ databaseUrl: server.url })
    const { held, received, worker, declare, column, expectAllDone } = await stage(server.url)
    const workers = await Promise.all([worker(), worker()])
    const probes = (name: string) => Promise.all(workers.map(({ probe }) => probe(name)))
    held.now = true
    await declare(4)
    await until(() => held.jobs.length === 4)
    held.now = false
    for (const response of held.batches) response.end()

    const [ended, ...running] = held.jobs
    await server.restart(async () => {
      // Nothing can record that this job has failed.
      ended!.destroy()
      await sleep(4000)
      expect([await probes("live"), await probes("ready")]).toEqual([
        [200, 200],
        [503, 503]
      ])
    })
    // Not their readiness: one that has met the outage takes no job until those in hand have ended.
    const steady =
      "select pool_id from countersign.workers where steady_since < seen_at - lease and seen_at > now() - lease"
    await until(async () => (await column(steady)).length === 2)
    await sleep(1000)
    for (const response of running) response.end("a note")
    await declare(10)
    await expectAllDone()
    await until(async () => (await probes("ready")).every((status) => status === 200))

    for (const { req } of running) expect(received.filter(({ path }) => path === req.url)).toHaveLength(1)
    for (const { child } of workers) child.kill("SIGTERM")
    for (const { status, stderr } of await Promise.all(workers.map(({ finished }) => finished))) {
      expect(status).toBe(0)
      expect(stderr.split("\n").filter((line) => line && !line.startsWith('{"time":'))).toEqual([])
    }
  }
)
