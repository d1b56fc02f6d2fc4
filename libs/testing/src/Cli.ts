import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { fileURLToPath } from "node:url"
import { onTestFinished } from "vitest"
import { scratchFolder } from "./Databases.js"

export const repositoryRoot: string = fileURLToPath(new URL("../../../", import.meta.url))

export interface Finished {
  /** Null if a signal killed it. */
  readonly status: number | null
  readonly stdout: string
  readonly stderr: string
}

export interface Running {
  readonly child: ChildProcessWithoutNullStreams
  /** What it has written so far. */
  readonly output: Omit<Finished, "status">
  readonly finished: Promise<Finished>
}

export interface Cli {
  /** The working directory, which starts empty. */
  readonly cwd: string
  /** Leaves stdin open. The process is killed when the test ends. */
  readonly start: (args: ReadonlyArray<string>) => Running
  readonly run: (args: ReadonlyArray<string>, input?: string | Buffer) => Promise<Finished>
  /** Runs a command that has to succeed with `--json`, and parses what it prints. */
  readonly json: <A = unknown>(args: ReadonlyArray<string>, input?: string | Buffer) => Promise<A>
}

export const jsonOf =
  (run: Cli["run"]): Cli["json"] =>
  async <A>(args: ReadonlyArray<string>, input?: string | Buffer): Promise<A> => {
    const { status, stdout, stderr } = await run(["--json", ...args], input)
    if (status !== 0) throw new Error(`countersign ${args.join(" ")} exited with ${status}: ${stderr}`)
    return JSON.parse(stdout) as A
  }

/** A built program in child processes. Give it a test database's `env`. */
export const cli = (env: Readonly<Record<string, string>>, program: "cli" | "worker" = "cli"): Cli => {
  const cwd = scratchFolder()

  const start: Cli["start"] = (args) => {
    const child = spawn(process.execPath, [`${repositoryRoot}dist/${program}.js`, ...args], {
      cwd,
      env: { ...process.env, DATABASE_URL: "", COUNTERSIGN_DATA_DIR: "", ...env }
    })
    onTestFinished(() => void child.kill("SIGKILL"))
    const output = { stdout: "", stderr: "" }
    child.stdout.setEncoding("utf8").on("data", (text: string) => (output.stdout += text))
    child.stderr.setEncoding("utf8").on("data", (text: string) => (output.stderr += text))
    // A command that refuses its input does not read the rest.
    child.stdin.on("error", () => {})
    const finished = new Promise<Finished>((resolve) => child.on("close", (status) => resolve({ status, ...output })))
    return { child, output, finished }
  }

  const run: Cli["run"] = (args, input = "") => {
    const { child, finished } = start(args)
    child.stdin.end(input)
    return finished
  }

  return { cwd, start, run, json: jsonOf(run) }
}
