// A clock and a disk for one server, which nothing else on the machine sees.
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"

export interface OwnClock {
  /** Goes before a command, which then has this clock. */
  readonly prefix: ReadonlyArray<string>
  readonly set: (seconds: number) => void
}

/** With Debian's libfaketime. Each reading of the clock reads the file, so all the server's processes jump at once. */
export const ownClock = (folder: string, seconds: number): OwnClock => {
  const file = join(folder, "clock")
  const set = (offset: number): void => {
    writeFileSync(`${file}.new`, `${offset < 0 ? "" : "+"}${offset}\n`)
    renameSync(`${file}.new`, file)
  }
  set(seconds)
  const env = {
    LD_PRELOAD: "/usr/$LIB/faketime/libfaketime.so.1",
    FAKETIME_TIMESTAMP_FILE: file,
    FAKETIME_NO_CACHE: "1",
    FAKETIME_DONT_FAKE_MONOTONIC: "1",
    NO_FAKE_STAT: "1"
  }
  return { prefix: ["env", ...Object.entries(env).map((pair) => pair.join("="))], set }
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
