import { type ChildProcess, execFile, spawn } from "node:child_process"
import { text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { promisify } from "node:util"
import { freePort } from "@countersign/testing/postgres"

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
  /** Whether this run has passed its readiness check. */
  readonly up: () => boolean
  readonly kill: () => void
  /** The last words of each run that was up and then ended by itself. */
  readonly crashes: ReadonlyArray<string>
  readonly stop: () => Promise<void>
}

/** Starts a server or a worker again whenever it ends. */
export const supervise = async (place: Place, command: "serve" | "worker"): Promise<Supervised> => {
  const [port, crashes] = [await freePort(), Array<string>()]
  const url = `http://127.0.0.1:${port}`
  const args = [command, command === "serve" ? "--port" : "--health-port", String(port)]
  const config = ["--config", fromRoot("apps/chaos/src/office.config.ts")]
  let [child, up, stopping] = [undefined as ChildProcess | undefined, false, false]
  const kill = (): void => {
    up = false
    child?.kill("SIGKILL")
  }

  const runOnce = async (): Promise<void> => {
    const own = (child = spawn(process.execPath, [fromRoot("dist/cli.js"), ...args, ...config], place))
    const output = Promise.all([text(own.stdout), text(own.stderr)])
    while (!up && own.exitCode === null && !own.killed) {
      const answer = await sleep(200).then(() => fetch(`${url}/v1/health/ready`).catch(() => undefined))
      up = answer?.ok === true && !own.killed
    }
    const said = (await output).join("")
    if (up) crashes.push(said.slice(-2000))
    up = false
  }
  const running = (async () => {
    while (!stopping) await runOnce()
  })()
  process.once("exit", kill)

  const stop = (): Promise<void> => {
    stopping = true
    kill()
    return running
  }
  return { url, up: () => up, kill, crashes, stop }
}
