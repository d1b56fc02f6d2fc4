import { mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Readable } from "node:stream"
import { cli, describeOnServer, scratchFolder, serverDatabase, sqlOn, testDatabase } from "@countersign/testing"
import { expect, it } from "vitest"

const MiB = 1024 * 1024

// Buffers lie outside the heap and its cap, so a thread watches the whole process, however busy that is.
const watchdog = `
new (require("node:worker_threads").Worker)(
  'setInterval(() => process.memoryUsage.rss() > ${800 * MiB} && process.kill(process.pid, "SIGKILL"), 20)',
  { eval: true, execArgv: [], env: {} }
).unref()`

const endlessLine = function* (before: string) {
  yield before
  for (const chunk = Buffer.alloc(MiB, "x"); ;) yield chunk
}

const emptyCheckpoint = "log\n0\n47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=\n"
const session = "--root . --worker w --task t --generation 1"

const prepare = (cwd: string) => {
  writeFileSync(join(cwd, "deep"), "[".repeat(1000))
  writeFileSync(join(cwd, "checkpoint"), emptyCheckpoint)
  mkdirSync(join(cwd, ".herd/control/sessions"), { recursive: true })
  symlinkSync("/dev/zero", join(cwd, ".herd/control/issuer-seq.json"))
}

/** Its standard input is one line that never ends. Like a pipe, /dev/zero tells no size beforehand. */
const refusal = async (command: string, setUp = (_cwd: string) => {}, firstLine = "") => {
  const preload = join(scratchFolder(), "watchdog.cjs")
  writeFileSync(preload, watchdog)
  const { cwd, start } = cli({
    ...(await testDatabase()).env,
    COUNTERSIGN_ENVELOPE_SECRET: "secret",
    NODE_OPTIONS: `--max-old-space-size=160 --require ${JSON.stringify(preload)}`
  })
  prepare(cwd)
  setUp(cwd)
  const { child, finished } = start(command.split(" "))
  Readable.from(endlessLine(firstLine), { highWaterMark: 1 }).pipe(child.stdin)
  const { status, stdout, stderr } = await finished
  expect(status, stderr).toBe(1)
  return stdout + stderr
}

it.each([
  ["record", "64 KiB"],
  ["mcp --as agent:a", "10 MiB"],
  [`envelope receive ${session}`, "1048576 bytes"],
  [`envelope issue ${session} --body stop`, "32 MiB"],
  ["verify --checkpoint /dev/zero", "64 KiB"],
  ["verify --bundle /dev/zero --checkpoint checkpoint", "128 MiB"],
  ["verify --bundle deep --checkpoint checkpoint", "64 levels"],
  ["verify --export - --checkpoint checkpoint", "longer than any entry"]
])("%s refuses its input in bounded memory", async (command, limit) => {
  expect(await refusal(command)).toContain(limit)
})

it("refuses a bundle past its limit before parsing it", async () => {
  const dense = (cwd: string) => writeFileSync(join(cwd, "bundle"), `[${"[],".repeat(11 * MiB)}[]]`)
  expect(await refusal("verify --bundle bundle --checkpoint checkpoint", dense)).toContain("32 MiB")
})

it("refuses an MCP message of nothing but brackets before parsing it", async () => {
  expect(await refusal("mcp --as agent:a", undefined, `${"[".repeat(8 * MiB)}\n`)).toContain("64 levels")
})

describeOnServer("a backlog that is larger than the heap", () => {
  it("is sealed and verified", async () => {
    const DATABASE_URL = await serverDatabase()
    await sqlOn(
      DATABASE_URL,
      `insert into countersign.entries (id, action_name, principal_type, principal_id, target_type, target_id, summary)
       select gen_random_uuid(), 'order.note', 'agent', 'a1', 'order', n, repeat('x', 4000) from generate_series(1, 50000) as n`
    )
    const { cwd, run, json } = cli({ DATABASE_URL, NODE_OPTIONS: "--max-old-space-size=160" })
    writeFileSync(join(cwd, "effect.config.ts"), "export default { search: false }")
    expect(await run(["worker", "--once"])).toMatchObject({ status: 0 })
    expect(await json(["verify"])).toMatchObject({ sealed: 50_000 })
  })
})
