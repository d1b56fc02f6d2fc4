import { readdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { draft, type Entry } from "@countersign/model"
import { anEntry, scratchFolder } from "@countersign/testing"
import { Effect, Logger, LogLevel } from "effect"
import { describe, expect, it } from "vitest"
import { hostile } from "../export.fixture.js"
import { FormatName, formats, toLines } from "../Formats.js"
import { openSink, type Sink } from "../Sink.js"
import { csvFile, jsonLinesFile } from "./File.js"

const entries = Array.from({ length: 24 }, (_, at): Entry => {
  const { id, ...rest } = draft(anEntry({ ...hostile, summary: hostile.summary.repeat(at === 9 ? 5000 : 9) }))
  return { id, occurredAt: `2026-01-01T00:00:0${at >> 3}.000000Z`, ...rest }
})

const opening = (sink: Sink, run = "1") =>
  sink[openSink]({ name: "a", after: undefined, run, survives: () => Effect.succeed(true) })
const deliver = (sink: Sink, some: ReadonlyArray<Entry>, run?: string) =>
  Effect.runPromise(Effect.scoped(Effect.flatMap(opening(sink, run), (open) => open.deliver(some))))

describe.each(FormatName.literals)("files of %s", (name) => {
  const format = formats[name]
  const prepare = (rotateBytes: number) => {
    const folder = scratchFolder()
    const path = join(folder, "trail.txt")
    const files = () =>
      readdirSync(folder)
        .filter((file) => file.endsWith(".txt"))
        .sort()
        .map((file) => join(folder, file))
    const lines = () =>
      files()
        .map((file) => readFileSync(file, "utf8"))
        .map((text) => (text.startsWith(format.header) ? text.slice(format.header.length) : "no header"))
        .join("")
    const sink = name === "csv" ? csvFile(path, { rotateBytes }) : jsonLinesFile(path, { format: name, rotateBytes })
    return { path, files, lines, sink }
  }

  it("hold each entry once, wherever a crash cut the last file", async () => {
    for (const rotateBytes of [4096, 2 ** 20]) {
      for (const kept of [undefined, 0, 0.01, 0.5, 0.99, 1]) {
        const { path, files, lines, sink } = prepare(rotateBytes)
        await deliver(sink, entries.slice(0, 10))
        if (kept === undefined) rmSync(path)
        else truncateSync(path, Math.floor(readFileSync(path).length * kept))
        await deliver(sink, entries)
        expect(lines(), `${rotateBytes}, ${kept}`).toBe(toLines(format, entries))
        expect(files().length > 2).toBe(rotateBytes === 4096)
      }
    }
  })

  it("do not repeat a rotated file that has been shipped away", async () => {
    const { files, lines, sink } = prepare(4096)
    await deliver(sink, entries.slice(0, 10))
    for (const file of files()) rmSync(file)
    await deliver(sink, entries)
    expect(lines()).toBe(toLines(format, entries.slice(9)))
  })

  it.each([
    ["moved", (path: string) => renameSync(path, `${path}.moved`)],
    ["replaced", (path: string) => (rmSync(path), writeFileSync(path, ""))],
    ["truncated", (path: string) => truncateSync(path)],
    ["deleted", (path: string) => rmSync(path)],
    ["deleted with its folder", (path: string) => rmSync(dirname(path), { recursive: true })]
  ])("go on at their path when the open one is %s", async (_, disturb) => {
    const { path, sink } = prepare(2 ** 20)
    const work = Effect.gen(function* () {
      const open = yield* opening(sink)
      yield* open.deliver(entries.slice(0, 3))
      disturb(path)
      yield* open.deliver(entries.slice(3, 5))
      yield* open.deliver(entries.slice(5, 6))
      expect((yield* Effect.flip(opening(sink))).message).toContain("Another exporter")
    })
    await Effect.runPromise(Effect.scoped(work).pipe(Logger.withMinimumLogLevel(LogLevel.None)))
    expect(readFileSync(path, "utf8")).toBe(format.header + toLines(format, entries.slice(3, 6)))
  })

  it("set aside a file that is another's, or from before a reset", async () => {
    const { path, files, sink } = prepare(2 ** 20)
    writeFileSync(path, "theirs")
    for (const run of ["1", "2"]) await deliver(sink, entries.slice(0, 2), run)
    const ours = format.header + toLines(format, entries.slice(0, 2))
    expect(files().map((file) => readFileSync(file, "utf8"))).toEqual(["theirs", ours, ours])
  })
})

it("writes hostile text into CSV as inert cells on one line", () => {
  const line = formats.csv.line({ ...entries[0]!, summary: hostile.summary })
  for (const cell of ["'=1+1", `"' @SUM(1);'-2,""x"""`, String.raw`"""a"",\u{d}\u{a}\u{1b}[31m<script>\u{2028}é😀"`]) {
    expect(line).toContain(`,${cell},`)
  }
})

it("refuses a second writer, a path that cannot be written, and a size that makes no sense", async () => {
  const path = join(scratchFolder(), "new", "trail.jsonl")
  const refusal = (sink: Sink) => Effect.flip(opening(sink))
  const others = [jsonLinesFile(path), jsonLinesFile(join(path, "below")), csvFile(path, { rotateBytes: 0 })]
  const attempts = Effect.zipRight(opening(jsonLinesFile(path)), Effect.forEach(others, refusal))
  expect(await Effect.runPromise(Effect.scoped(attempts))).toMatchObject([
    { reason: "Contention" },
    { reason: "Sink", message: expect.stringContaining(path) },
    { message: expect.stringContaining("rotateBytes must be") }
  ])
})
