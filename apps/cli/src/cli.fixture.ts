import { Readable, Writable } from "node:stream"
import { type Cli, cli as inChildProcesses, type Finished, jsonOf } from "@countersign/testing"
import { Effect } from "effect"
import { onTestFinished } from "vitest"
import { program } from "./Program.js"

interface Setting {
  readonly cwd: string
  readonly env: Readonly<Record<string, string>>
  readonly input: string | Buffer
}

const runHere = async (args: ReadonlyArray<string>, { cwd, env, input }: Setting): Promise<Finished> => {
  const output = { stdout: "", stderr: "" }
  const capture = (name: keyof typeof output): Writable =>
    new Writable({
      write: (bytes, _, done) => {
        output[name] += bytes
        done()
      }
    })
  const standIns = {
    env: { ...process.env, DATABASE_URL: "", COUNTERSIGN_DATA_DIR: "", ...env },
    stdin: Readable.from([Buffer.from(input)], { objectMode: false }),
    stdout: capture("stdout"),
    stderr: capture("stderr")
  }
  const originals = Object.keys(standIns).map(
    (name) => [name, Object.getOwnPropertyDescriptor(process, name)!] as const
  )
  const home = process.cwd()
  process.chdir(cwd)
  for (const [name, value] of Object.entries(standIns))
    Object.defineProperty(process, name, { value, configurable: true })
  // A test that times out must not leave its command holding the process.
  const ended = new AbortController()
  onTestFinished(() => ended.abort())
  try {
    return { status: await Effect.runPromise(program(args), { signal: ended.signal }), ...output }
  } finally {
    for (const [name, original] of originals) Object.defineProperty(process, name, original)
    process.chdir(home)
  }
}

let previous: Promise<unknown> = Promise.resolve()

/**
 * The command line from its sources, in this process, which saves the second that a new one takes to load.
 *
 * A command borrows the process's environment, working directory and standard streams, so `run` and `json` take turns.
 * `start` is still a child process on the last build. Use it for a command that must overlap another, that gets a
 * signal or that loads a configuration file.
 */
export const cli = (env: Readonly<Record<string, string>>): Cli => {
  const { cwd, start } = inChildProcesses(env)
  const run: Cli["run"] = (args, input = "") => {
    const finished = previous.then(() => runHere(args, { cwd, env, input }))
    previous = finished.catch(() => {})
    return finished
  }
  return { cwd, start, run, json: jsonOf(run) }
}
