// A clock and a disk for one server, which nothing else on the machine sees.
import { execFileSync, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

export interface OwnClock {
  /** Goes before a command, which then has this clock. */
  readonly prefix: ReadonlyArray<string>
  readonly set: (seconds: number) => void
}

/** The server's processes share one mapping of the offset, so they all jump at once. It takes a C compiler. */
export const ownClock = (folder: string, seconds: number): OwnClock => {
  const [file, library] = [join(folder, "clock"), join(folder, "clock.so")]
  execFileSync("cc", ["-shared", "-fPIC", "-o", library, fileURLToPath(new URL("clock.c", import.meta.url))])
  // In place, and without cutting the file, which would pull the page from under its readers.
  const set = (offset: number): void => writeFileSync(file, Int32Array.of(offset), { flag: "r+" })
  writeFileSync(file, Int32Array.of(seconds))
  return { prefix: ["env", `LD_PRELOAD=${library}`, `CLOCK_OFFSET=${file}`], set }
}

export interface OwnDisk {
  /** Goes before a command, which then runs on that disk with the server's ids. */
  readonly prefix: ReadonlyArray<string>
  readonly fill: () => () => void
  readonly release: () => void
}

/** It takes a mount namespace, and so root. */
export const canMakeDisk = (): boolean => spawnSync("unshare", ["--mount", "true"]).status === 0

/** A tmpfs in a namespace of its own. A process holds it open, and ends when this one does. */
export const ownDisk = async (
  { cwd, uid = 0, gid = 0 }: Readonly<{ cwd: string; uid?: number; gid?: number }>,
  megabytes: number
): Promise<OwnDisk> => {
  const folder = join(cwd, "disk")
  mkdirSync(folder)
  const script = 'mount -t tmpfs -o "$1" tmpfs "$2" && cd "$2" && echo mounted && exec cat'
  const options = `size=${megabytes}m,uid=${uid},gid=${gid}`
  const holder = spawn("unshare", ["--mount", "sh", "-c", script, "sh", options, folder], {
    stdio: ["pipe", "pipe", "inherit"]
  })
  await once(holder.stdout, "data", { signal: AbortSignal.timeout(30_000) })
  const ballast = `/proc/${holder.pid}/cwd/ballast`
  return {
    prefix: ["nsenter", `--target=${holder.pid}`, "--mount", "--wd", `--setuid=${uid}`, `--setgid=${gid}`],
    fill: () => {
      spawnSync("dd", ["if=/dev/zero", `of=${ballast}`, "bs=1M", `count=${megabytes}`])
      return () => rmSync(ballast)
    },
    release: () => void holder.stdin.end()
  }
}
