import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { ExporterService, functionSink, jsonLinesFile, runExporter, s3Sink } from "@countersign/export"
import { cursorOf, LedgerStore } from "@countersign/ledger"
import type { Entry } from "@countersign/model"
import type { CountersignConfig } from "@countersign/runtime"
import {
  anEntry,
  canMakeDisk,
  cluster,
  describeOnServer,
  ownServer,
  receiver,
  scratchFolder,
  serverDatabase,
  sqlOn,
  start
} from "@countersign/testing"
import { Chunk, Effect, Fiber, Stream } from "effect"
import { expect, it, onTestFinished, vi } from "vitest"
import { readWarnings } from "./Warnings.js"
import { BackgroundWorker } from "./Worker.js"

const patiently = { timeout: 40_000, interval: 50 }
const targetsOf = (entries: Iterable<Entry>) => [...entries].map(({ targetId }) => targetId)
const numbered = (name: string, length: number) => Array.from({ length }, (_, n) => `${name} ${n}`)
const filter = { targetType: "booking" }

const open = async (databaseUrl: string, config: CountersignConfig = {}) => {
  const harness = await start(config, { databaseUrl })
  const { run } = harness
  const ledger = await run(LedgerStore)
  const fork = async (...[effect]: Parameters<typeof run>) => {
    const fiber = await run(Effect.forkDaemon(effect))
    onTestFinished(async () => void (await Effect.runPromise(Fiber.interrupt(fiber))))
  }
  return {
    ...harness,
    ledger,
    fork,
    // The first statement after a failover can find its connection gone.
    append: (...targets: ReadonlyArray<string>) =>
      vi.waitFor(
        async () =>
          (await run(ledger.appendMany(targets.map((targetId) => anEntry({ targetId }))))).map(({ entry }) => entry),
        patiently
      ),
    warnings: async () => (await run(readWarnings)).map(({ code }) => code)
  }
}

describeOnServer("a failover to a standby whose clock is a minute behind", () => {
  it("costs the sinks no entry, old or new, and stops a reader whose own cursor is lost", async () => {
    const { url, standby, stopReplication, failOver } = await cluster({ clockSeconds: -60 })
    const { run, fail, ledger, append, warnings } = await open(url)
    const folder = scratchFolder()
    const bucket = await receiver()
    const credentials = { accessKeyId: "a", secretAccessKey: "b" }
    const sinks = { file: jsonLinesFile(join(folder, "all.jsonl")), s3: s3Sink({ url: bucket.url, credentials }) }
    const exportAll = () =>
      run(Effect.forEach(Object.entries(sinks), ([name, sink]) => runExporter({ name, filter, sink })))
    await append("exported")
    await exportAll()
    await append("kept")
    await stopReplication()
    expect(await (await open(standby.url)).warnings()).toEqual(["standby", "stamps_ahead"])
    const lost = await append(...numbered("lost", 3))
    await exportAll()
    expect(await warnings()).toEqual([])

    failOver()
    await append(...numbered("new", 13))
    await exportAll()
    const histories = [
      ["exported", "kept", ...numbered("lost", 3)],
      ["kept", ...numbered("new", 13)]
    ]
    const parse = (text: string) =>
      targetsOf(
        text
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line))
      )
    const files = readdirSync(folder)
      .filter((name) => name.endsWith(".jsonl"))
      .sort()
    expect(files.map((name) => parse(readFileSync(join(folder, name), "utf8")))).toEqual(histories)
    const objects = new Map(bucket.received.map(({ path, body }) => [path, parse(body)]))
    expect([...objects.values()].flat()).toEqual(histories.flat())
    expect(await warnings()).toEqual(["stamps_ahead", "new_timeline", "went_back"])
    expect(await fail(Stream.runDrain(ledger.tail({ after: cursorOf(lost[2]!) })))).toMatchObject({ reason: "Rewound" })
  })

  it("keeps whole a tail whose horizon the standby never heard of", async () => {
    const { url, stopReplication, failOver } = await cluster({ clockSeconds: -60 })
    const { run, ledger, append, fork } = await open(url)
    const [kept] = await append("kept")
    await stopReplication()
    const seen: Array<string> = []
    let resume = () => {}
    const paused = new Promise<void>((resolve) => (resume = resolve))
    // It is between two polls when the server changes, and so sees no error.
    const see = (entry: Entry) => Effect.promise(() => (seen.push(entry.targetId), paused))
    await fork(Stream.runForEach(ledger.tail({ follow: true }), see))
    await vi.waitUntil(() => seen.length > 0, patiently)

    failOver()
    await append("new")
    resume()
    await vi.waitFor(() => expect(seen).toEqual(["kept", "new"]), patiently)
    const resumed = await run(Stream.runCollect(ledger.tail({ after: cursorOf(kept!) })))
    expect(targetsOf(Chunk.toArray(resumed))).toEqual(["new"])
  })
})

describeOnServer("a clock that jumps a day ahead and returns", () => {
  it("holds up neither the exporter of a worker that died meanwhile, nor a job", async () => {
    const { url, setClock } = await ownServer({ clockSeconds: 0 })
    const seen: Array<string> = []
    const sink = functionSink((entries) => seen.push(...targetsOf(entries)))
    const { run, append, fork, warnings } = await open(url, { exporters: [{ name: "a", filter, sink }] })
    setClock(86_400)
    await append("ahead")
    // What a killed worker leaves behind.
    await sqlOn(
      url,
      `insert into countersign.exporters (name, filter, lease, lease_until)
      values ('a', '{"targetType":"booking"}', gen_random_uuid(), now() + interval '15 seconds')`
    )
    const ids = { approvalId: "none", organizationId: "default" }
    await sqlOn(url, "select countersign.enqueue('remind_approval', $1, null)", [ids])
    setClock(0)
    await append("back")
    await fork(Effect.flatMap(BackgroundWorker, (worker) => worker.run))

    const untouched = "select from countersign_jobs.jobs where attempts = 0"
    await vi.waitFor(async () => expect(await sqlOn(url, untouched)).toEqual([]), patiently)
    // The lease is cut to its term, since its holder might be alive.
    expect(seen).toEqual([])
    setClock(15)
    await vi.waitFor(() => expect(seen.sort()).toEqual(["ahead", "back"]), patiently)
    expect(await run(Effect.flatMap(ExporterService, (service) => service.list()))).toContainEqual(
      expect.objectContaining({ name: "a", state: "running" })
    )
    expect(await warnings()).toEqual(["stamps_ahead"])
  })
})

describeOnServer("a database that cannot write", () => {
  it.runIf(canMakeDisk())("is named as having a full disk, by a warning and by a write", async () => {
    const { url, fillDisk } = await ownServer({ diskMegabytes: 128 })
    const { fail, ledger, append, warnings } = await open(url)
    const free = fillDisk()
    expect(await warnings()).toEqual(["disk_full"])
    expect((await fail(ledger.append(anEntry()))).message).toContain("disk is full")
    free()
    await append("after")
    expect(await warnings()).toEqual([])
  })

  it("is named as read-only", async () => {
    const databaseUrl = `${await serverDatabase()}?options=-c%20default_transaction_read_only%3Don`
    const { fail, ledger, warnings } = await open(databaseUrl)
    expect(await warnings()).toEqual(["read_only"])
    expect((await fail(ledger.append(anEntry()))).message).toContain("Connect to the primary")
  })
})
