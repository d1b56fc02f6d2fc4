import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, rmSync, statSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { bundled } from "@countersign/testing"
import { Effect } from "effect"
import { afterAll, expect, it } from "vitest"
import { tryLock } from "./index.js"

const directory = mkdtempSync(join(tmpdir(), "lock-"))
afterAll(() => rmSync(directory, { recursive: true }))

const isFree = (path: string) => Effect.runPromise(Effect.scoped(tryLock(path)))
// macOS does not ship the flock command.
const withFlock = it.skipIf(process.platform !== "linux")

it("excludes a second caller until the scope closes, and leaves a private file", async () => {
  const path = join(directory, "own")
  const attempts = await Effect.runPromise(Effect.scoped(Effect.all([tryLock(path), tryLock(path)])))
  expect(attempts).toEqual([true, false])
  expect(await isFree(path)).toBe(true)
  expect(statSync(path).mode & 0o777).toBe(0o600)
})

withFlock("excludes the flock command", async () => {
  const path = join(directory, "ours")
  const command = () => spawnSync("flock", ["--nonblock", path, "true"]).status
  expect(await Effect.runPromise(Effect.scoped(Effect.map(tryLock(path), command)))).toBe(1)
  expect(command()).toBe(0)
})

withFlock("is excluded by the flock command", async () => {
  const path = join(directory, "theirs")
  const holder = spawn("flock", [path, "sh", "-c", "echo held; cat"])
  await once(holder.stdout, "data")
  expect(await isFree(path)).toBe(false)
  holder.stdin.end()
  await once(holder, "exit")
  expect(await isFree(path)).toBe(true)
})

it("dies with a killed holder, though the holder's child lives on", async () => {
  const path = join(directory, "killed")
  const fixture = bundled(new URL("holder.fixture.ts", import.meta.url))
  const holder = spawn(process.execPath, [fixture, path])
  const child = Number(String(await once(holder.stdout, "data")))
  try {
    expect(await isFree(path)).toBe(false)
    holder.kill("SIGKILL")
    await once(holder, "exit")
    expect(await isFree(path)).toBe(true)
  } finally {
    holder.kill("SIGKILL")
    expect(process.kill(child)).toBe(true)
  }
})

it("names the file it cannot open", async () => {
  const path = join(directory, "missing", "lock")
  const error = await Effect.runPromise(Effect.flip(Effect.scoped(tryLock(path))))
  expect(error).toMatchObject({ _tag: "FileError", path, message: expect.stringContaining("ENOENT") })
})
