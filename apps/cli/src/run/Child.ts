// Running a program, and what its end means for the ledger.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { getSystemErrorMap } from "node:util"
import { errorText } from "@countersign/model"
import type { Signals } from "./Signals.js"
import { summonWitness } from "./Witness.js"

/** The command's input: all that an approver sees of it. */
export interface Invocation {
  readonly command: readonly [string, ...ReadonlyArray<string>]
  readonly cwd: string
}

/** Any end but status 0. Its message is what the ledger keeps. */
export class ChildFailure extends Error {
  constructor(
    readonly outcome: "failed" | "no_effect" | "unknown",
    readonly end: number | NodeJS.Signals,
    message: string
  ) {
    super(message)
  }
}

const exited = (status: number): ChildFailure => new ChildFailure("failed", status, `Exited with status ${status}.`)

/** Reads back what `exited` put on record. Stored messages are permanent, so its words are too. */
export const statusIn = (message = ""): number | undefined => {
  const status = Number(/^Exited with status (\d+)\.$/.exec(message)?.[1])
  return status >= 1 && status <= 255 ? status : undefined
}

const notStarted = (program: string, error: NodeJS.ErrnoException): ChildFailure => {
  const why = getSystemErrorMap().get(error.errno ?? 0)?.[1] ?? errorText(error)
  return new ChildFailure("no_effect", error.code === "ENOENT" ? 127 : 126, `Cannot start ${program}: ${why}.`)
}

/** Resolves if the program exits with 0. Until it ends, each signal reaches it once. */
export const runChild = async (
  { command: [program, ...args], cwd }: Invocation,
  env: NodeJS.ProcessEnv,
  signals: Signals
): Promise<void> => {
  const start = async () => {
    const child = spawn(program, args, { cwd, env, stdio: "inherit" })
    // From then on an error is only a signal that could not be sent, as to a program that has become root.
    if (child.pid === undefined) await once(child, "spawn")
    return child.on("error", () => {})
  }
  const child = await start().catch((error) => Promise.reject(notStarted(program, error)))
  // After the child, so that a signal between the two comes twice rather than never.
  const witness = summonWitness()
  signals.handle = (signal) => void witness.saw(signal).then((shared) => shared || child.kill(signal))
  const end = await new Promise<number | NodeJS.Signals>((resolve) => {
    child.on("exit", (status, signal) => resolve(signal ?? (status as number)))
  })
  signals.handle = () => {}
  witness.dismiss()
  if (typeof end === "string") throw new ChildFailure("unknown", end, `Killed by ${end}.`)
  if (end !== 0) throw exited(end)
}
