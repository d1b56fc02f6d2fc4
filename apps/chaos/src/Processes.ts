import { type ChildProcess, execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { closeSync, openSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { freePort } from "@countersign/testing/postgres"
import type { Dice } from "./Dice.js"

export const fromRoot = (path: string): string => fileURLToPath(new URL(`../../../${path}`, import.meta.url))

export interface Place {
  readonly cwd: string
  readonly env: Readonly<Record<string, string>>
}

/** Standard output. It rejects unless the exit status is 0. */
export const countersign = async (place: Place, ...args: ReadonlyArray<string>): Promise<string> =>
  (await promisify(execFile)(process.execPath, [fromRoot("dist/cli.js"), ...args], place)).stdout

export interface Supervised {
  readonly url: string
  readonly pid: () => number | undefined
  /** Whether this run has passed its readiness check, and is not suspended. */
  readonly up: () => boolean
  readonly kill: () => void
  /** SIGSTOP, until the answer is called. */
  readonly suspend: () => () => void
  /** Resolves when it is next suspended. */
  readonly suspended: () => Promise<undefined>
  /** The last words of each run that was up and then ended by itself. */
  readonly crashes: ReadonlyArray<string>
  readonly stop: () => Promise<void>
}

/** As a load balancer would choose. */
export const anyUp = (processes: ReadonlyArray<Supervised>, dice: Dice): Supervised =>
  dice.pick(processes.some(({ up }) => up()) ? processes.filter(({ up }) => up()) : processes)

/** Starts a server or a worker again whenever it ends. All its runs write to one log in its folder. */
export const supervise = async (place: Place, command: "serve" | "worker"): Promise<Supervised> => {
  const [port, crashes] = [await freePort(), Array<string>()]
  const [url, log] = [`http://127.0.0.1:${port}`, join(place.cwd, `${command}-${port}.log`)]
  const args = [command, command === "serve" ? "--port" : "--health-port", String(port)]
  const config = ["--config", fromRoot("apps/chaos/src/office.config.ts")]
  let [child, up, stopping] = [undefined as ChildProcess | undefined, false, false]
  let onSuspend = (): void => {}
  const nextSuspension = () => new Promise<undefined>((resolve) => (onSuspend = () => resolve(undefined)))
  let suspended = nextSuspension()
  const kill = (): void => {
    up = false
    child?.kill("SIGKILL")
  }

  const suspend = (): (() => void) => {
    up = false
    child?.kill("SIGSTOP")
    onSuspend()
    return () => {
      suspended = nextSuspension()
      up = child?.kill("SIGCONT") === true
    }
  }

  const runOnce = async (): Promise<void> => {
    const output = openSync(log, "a")
    const own = (child = spawn(process.execPath, [fromRoot("dist/cli.js"), ...args, ...config], {
      ...place,
      stdio: ["ignore", output, output]
    }))
    closeSync(output)
    const ended = once(own, "exit")
    while (!up && own.exitCode === null && own.signalCode === null) {
      const answer = await sleep(200).then(() => fetch(`${url}/v1/health/ready`).catch(() => undefined))
      up = answer?.ok === true && !own.killed
    }
    await ended
    if (up) crashes.push(readFileSync(log, "utf8").slice(-2000))
    up = false
  }
  const running = (async () => {
    while (!stopping) await runOnce()
  })()
  process.once("exit", kill)

  const stop = (): Promise<void> => {
    stopping = true
    process.off("exit", kill)
    kill()
    return running
  }
  return { url, pid: () => child?.pid, up: () => up, kill, suspend, suspended: () => suspended, crashes, stop }
}
