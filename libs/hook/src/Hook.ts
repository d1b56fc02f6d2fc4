// The hook as a process. A client runs the tool if its hook exits with 1 or takes too long, so this one does neither.
import { formatDuration } from "@countersign/model/plain"
import { afterTool, beforeTool, type Gate } from "./Answer.js"
import type { Dialect } from "./Dialect.js"
import { eventOf } from "./Event.js"
import { readText, writeText } from "./Streams.js"
import { failure } from "./Wording.js"

export interface HookSettings {
  /** Both in milliseconds. `timeout` is the client's own for this hook. */
  readonly wait?: number | undefined
  readonly timeout?: number | undefined
  readonly skipPrompts?: boolean | undefined
}

/** With this status every client blocks the tool, and gives the model what is on stderr. */
const blocked = 2

/** The shortest that a client has by default. */
const defaultTimeout = 60_000
/** For all but the wait. The embedded database takes several seconds to start for the first time. */
const mostWork = 30_000

const blocking = (problem: string): string => `countersign: ${problem} The tool call is blocked until that is mended.\n`

/** Reads one event, answers it, and gives the exit status. It ends the process if its time runs out, even after that. */
export const runHook = async (
  dialect: Dialect,
  { wait: wanted = 0, timeout = defaultTimeout, skipPrompts = false }: HookSettings,
  open: () => Gate | Promise<Gate>
): Promise<number> => {
  // The client's clock has run since this process started.
  const margin = Math.min(5000, timeout / 4)
  const budget = Math.min(wanted + mostWork, timeout - margin, 2 ** 31 - 1)
  const left = (): number => budget - process.uptime() * 1000
  const timedOut = blocking(
    `The gate gave no answer in ${formatDuration(Math.ceil(budget))}. Check its server or database.`
  )
  setTimeout(() => process.stderr.write(timedOut, () => process.exit(blocked)), left()).unref()

  const print = async (answer: object | undefined): Promise<number> => {
    if (answer !== undefined) await writeText(process.stdout, `${JSON.stringify(answer)}\n`)
    return 0
  }

  try {
    const event = eventOf(await readText(process.stdin, "The event on stdin"))
    if (event === undefined) return 0
    if (event.name === dialect.before) {
      const gate = await open()
      const wait = Math.min(wanted, left() - margin)
      return await print(await beforeTool(dialect, event, gate, { wait, skipPrompts }))
    }
    if (!dialect.after.includes(event.name)) {
      const events = [dialect.before, ...dialect.after].join(", ")
      throw new Error(`The hook for ${dialect.title} answers only ${events}. Check the client's name and settings.`)
    }
    // The tool has run. Blocking now would only keep its result from the model.
    const reporting = async (): Promise<undefined> => afterTool(dialect, event, await open())
    return await print(
      await reporting().catch((error: unknown) => ({
        systemMessage: `Countersign could not record how this tool call ended. ${failure(error)}`
      }))
    )
  } catch (error) {
    await writeText(process.stderr, blocking(failure(error)))
    return blocked
  }
}
