import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { LedgerStore } from "@countersign/ledger"
import { type Entry, Unavailable } from "@countersign/model"
import { anEntry, scratchFolder, start } from "@countersign/testing"
import { Deferred, Effect, Fiber } from "effect"
import { describe, expect, it } from "vitest"
import { Checkpoints, type ConsumeOptions } from "./Checkpoints.js"
import { checkExporters, runExporter, superviseExporter } from "./Exporter.js"
import { jsonLinesFile, toJsonLines } from "./JsonLines.js"
import { openSink, type Sink } from "./Sink.js"

const targetsOf = (entries: ReadonlyArray<Entry>) => entries.map(({ targetId }) => targetId)

const open = async () => {
  const { run, fail } = await start()
  const [ledger, checkpoints] = await run(Effect.all([LedgerStore, Checkpoints]))
  const append = async (targetId: string) => (await run(ledger.append(anEntry({ targetId })))).entry
  const drain = async (options: ConsumeOptions) => {
    const seen: Array<Entry> = []
    await run(checkpoints.consume(options, (entries) => Effect.sync(() => void seen.push(...entries))))
    return targetsOf(seen)
  }
  return { run, fail, checkpoints, append, drain }
}

describe("checkpoints", () => {
  it("are independent of each other", async () => {
    const { run, checkpoints, append, drain } = await open()
    await append("1")
    expect(await drain({ name: "a" })).toEqual(["1"])
    const { id: entryId, occurredAt } = await append("2")
    expect(await drain({ name: "b" })).toEqual(["1", "2"])
    expect(await drain({ name: "a" })).toEqual(["2"])
    expect(await drain({ name: "a" })).toEqual([])
    expect(await run(checkpoints.list)).toMatchObject(["a", "b"].map((name) => ({ name, entryId, occurredAt })))
  })

  it("stay put when a delivery fails", async () => {
    const { fail, checkpoints, append, drain } = await open()
    for (const target of ["new checkpoint", "existing checkpoint"]) {
      await append(target)
      expect(await fail(checkpoints.consume({ name: "a" }, () => Effect.fail("down")))).toBe("down")
      expect(await drain({ name: "a" })).toEqual([target])
    }
  })

  it("are never moved back by a reader that another has overtaken", async () => {
    const { fail, checkpoints, append, drain } = await open()
    for (const target of ["new checkpoint", "existing checkpoint"]) {
      await append(target)
      const overtake = Effect.promise(() => append("further").then(() => drain({ name: "a" })))
      expect(await fail(checkpoints.consume({ name: "a" }, () => overtake))).toMatchObject({ reason: "Contention" })
      expect(await drain({ name: "a" })).toEqual([])
    }
  })

  it("resume only under their own filter, however it is spelt", async () => {
    const { fail, checkpoints, append, drain } = await open()
    await append("1")
    await append("2")
    expect(await drain({ name: "a", filter: { targetId: "2", from: new Date(0) } })).toEqual(["2"])
    expect(await drain({ name: "a", filter: { from: "1970-01-01T00:00Z", status: null, targetId: "2" } })).toEqual([])
    for (const filter of [undefined, { targetId: "1" }]) {
      expect(await fail(checkpoints.consume({ name: "a", filter }, () => Effect.void))).toMatchObject({
        field: "filter"
      })
    }
  })
})

describe("exporters", () => {
  it("start again from the checkpoint after the sink fails", async () => {
    const { run, append } = await open()
    await append("1")
    const delivered = await run(Deferred.make<ReadonlyArray<Entry>>())
    let attempts = 0
    const sink: Sink = {
      [openSink]: Effect.succeed((entries) =>
        attempts++ === 0 ? new Unavailable({ reason: "Sink", message: "Down." }) : Deferred.succeed(delivered, entries)
      )
    }
    const fiber = await run(Effect.forkDaemon(superviseExporter({ name: "a", sink })))
    expect(targetsOf(await run(Effect.ensuring(delivered, Fiber.interrupt(fiber))))).toEqual(["1"])
  })

  it("cannot share a name", () => {
    const exporter = { name: "a", sink: jsonLinesFile("unused") }
    expect(checkExporters([exporter, exporter])).toMatchObject({
      left: { message: expect.stringContaining("named a") }
    })
  })
})

describe("a JSON Lines file", () => {
  it("loses a torn line of ours, and nothing else", async () => {
    const { run, append } = await open()
    const line = toJsonLines([await append("é")])
    const cases: ReadonlyArray<readonly [found: string, kept: string]> = [
      [line, line],
      ...[1, 20, 200].map((length) => [line + line.slice(0, length), line] as const),
      [line.slice(0, -2), ""],
      [line.trimEnd(), line],
      ['{"id":"theirs"}', '{"id":"theirs"}\n'],
      ['{"id":"theirs', '{"id":"theirs\n']
    ]
    for (const [at, [found, kept]] of cases.entries()) {
      const path = join(scratchFolder(), "trail.jsonl")
      writeFileSync(path, found)
      await run(runExporter({ name: `case ${at}`, sink: jsonLinesFile(path) }, false))
      expect(readFileSync(path, "utf8")).toBe(kept + line)
    }
  })

  it("has one writer at a time", async () => {
    const opening = jsonLinesFile(join(scratchFolder(), "new", "trail.jsonl"))[openSink]
    const error = await Effect.runPromise(Effect.scoped(Effect.zipRight(opening, Effect.flip(opening))))
    expect(error.reason).toBe("Contention")
  })

  it("reports a path that cannot be written", async () => {
    const path = join(scratchFolder(), "file")
    writeFileSync(path, "")
    const error = await Effect.runPromise(Effect.scoped(Effect.flip(jsonLinesFile(join(path, "trail"))[openSink])))
    expect(error).toMatchObject({ reason: "Sink", message: expect.stringContaining(path) })
  })
})
