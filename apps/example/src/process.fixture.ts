import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { fileURLToPath } from "node:url"
import { onTestFinished } from "vitest"

export const fromRoot = (path: string): string => fileURLToPath(new URL(`../../../${path}`, import.meta.url))

export interface Place {
  readonly cwd: string
  readonly env: Readonly<Record<string, string>>
}

export interface Running {
  readonly child: ChildProcess
  /** The first match in standard output, once there is one. */
  readonly printed: (pattern: RegExp) => Promise<RegExpExecArray>
  /** Standard output. It rejects unless the exit status is 0. */
  readonly finished: () => Promise<string>
}

export const launch = ({ cwd, env }: Place, args: ReadonlyArray<string>): Running => {
  const child = spawn(process.execPath, args, {
    cwd,
    env: { ...process.env, DATABASE_URL: "", COUNTERSIGN_DATA_DIR: "", ...env }
  })
  onTestFinished(() => void child.kill("SIGKILL"))
  let stdout = ""
  let stderr = ""
  child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text))
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text))
  const closed = once(child, "close")
  const failure = (): Error => new Error(`Ended with ${child.exitCode ?? child.signalCode}:\n${stdout}\n${stderr}`)
  return {
    child,
    printed: async (pattern) => {
      while (!pattern.test(stdout)) {
        const ended = await Promise.race([once(child.stdout, "data").then(() => false), closed.then(() => true)])
        if (ended && !pattern.test(stdout)) throw failure()
      }
      return pattern.exec(stdout)!
    },
    finished: async () => {
      if ((await closed)[0] !== 0) throw failure()
      return stdout
    }
  }
}

/** Runs a file of the example against the built package, as `npm start` does. */
export const script = (place: Place, file: string, ...args: ReadonlyArray<string>): Running =>
  launch(place, [fromRoot("node_modules/.bin/jiti"), fromRoot(`apps/example/src/${file}`), ...args])

export const started = (place: Place, ...args: ReadonlyArray<string>): Running =>
  launch(place, [fromRoot("dist/cli.js"), ...args])

export const countersign = (place: Place, ...args: ReadonlyArray<string>): Promise<string> =>
  started(place, ...args).finished()
