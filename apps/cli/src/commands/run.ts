import { setTimeout } from "node:timers/promises"
import { type Client, CountersignError, hasCode, type RunOptions } from "@countersign/client"
import { errorText, Identifier, Unavailable } from "@countersign/model"
import { errorLine } from "@countersign/runtime"
import { Cause, Effect, Either, Schema } from "effect"
import { command, type Common, type Leaf } from "../Commands.js"
import { connect, connectionFlags } from "../Connection.js"
import { type Failure, report } from "../Failure.js"
import { durationFlag, flag } from "../Flags.js"
import { writeJson } from "../Output.js"
import { argument, type Parameter, type Values, wrong } from "../Parameters.js"
import { heldText, refusalText } from "../run/Advice.js"
import { ChildFailure, type Invocation, runChild, statusIn } from "../run/Child.js"
import { catchSignals, dieOf, type Signals } from "../run/Signals.js"

const words: Parameter<Invocation["command"]> = {
  isFlag: false,
  afterDashes: true,
  names: ["-- COMMAND..."],
  about: "The program and its arguments. No shell reads them.",
  read: ([program, ...args]) => {
    if (!program) return wrong("Give the program to run after --.")
    // Node has already put this character in place of such bytes, so the program would get other ones.
    const damaged = [program, ...args].findIndex((word) => word.includes("\uFFFD"))
    return damaged < 0 ? Either.right([program, ...args]) : wrong(`Word ${damaged + 1} after -- is not valid UTF-8.`)
  }
}

const parameters = {
  action: argument("ACTION", "An action that the rules declare."),
  words,
  key: flag("key", "KEY", "The command runs once for a key. A repeat gives its exit status again.", Identifier),
  wait: durationFlag("wait", "How long a held command waits for its approval. By default it is refused at once."),
  correlationId: flag("correlation-id", "ID", "Ties the entries to other work, such as a CI run.", Identifier),
  refusalStatus: flag(
    "refusal-status",
    "N",
    "The exit status when the command is refused: 125 by default.",
    Schema.Int.pipe(Schema.between(1, 255)),
    Number
  ),
  ...connectionFlags
}
type Input = Values<typeof parameters>

/** Not the OS user, who could then never approve a request made at their own terminal. */
const principal = { type: "workflow", id: "shell" } as const

/** How long a report may still take after a signal. Without one, it goes on through an outage. */
const lastChanceMillis = 3000

const say = (text: string): void => void process.stderr.write(errorLine(text))

const sayUnreported = (why: unknown, commandId: string): void =>
  say(`The outcome of command ${commandId} was not recorded, so it counts as unknown. ${errorText(why)}`)

const statusAfter = ({ outcome, end, message }: ChildFailure): number => {
  if (outcome === "no_effect") say(message)
  if (typeof end === "number") return end
  say(`${message} Its outcome is unknown, and \`countersign actions unresolved\` lists it.`)
  return dieOf(end)
}

/** A success whose result is not kept is one that an operator has confirmed. */
const firstStatus = (error: unknown): number | undefined => {
  if (hasCode(error, "TOOL_FAILED")) return statusIn(error.toolError)
  return hasCode(error, "NOT_FOUND") && error.reason === "ResultNotKept" ? 0 : undefined
}

/** The child's exit status, now or when it first ran. It rejects with a refusal, or with the reason of the signal. */
const gated = (
  client: Client,
  action: string,
  invocation: Invocation,
  { env, signals, ...options }: RunOptions & Readonly<{ env: NodeJS.ProcessEnv; signals: Signals }>
): Promise<number> =>
  new Promise((resolve, reject) => {
    let status: number | undefined
    const running = client.run(
      action,
      invocation,
      async ({ commandId, signal }) => {
        signal.addEventListener("abort", () => say(`${errorText(signal.reason)} It runs on, and a success will count.`))
        try {
          await runChild(invocation, env, signals)
          status = 0
        } catch (error) {
          if (error instanceof ChildFailure) status = statusAfter(error)
          throw error
        } finally {
          signals.handle = (name) =>
            void setTimeout(lastChanceMillis).then(() => {
              sayUnreported(`${name} ended the attempts.`, commandId)
              resolve(status ?? 1)
            })
        }
      },
      { ...options, outcomeOf: (error) => (error instanceof ChildFailure ? error.outcome : undefined) }
    )
    const replayed = (first: number): number => {
      say(
        `Nothing ran: the command with this key has already ${first === 0 ? "succeeded" : `failed with status ${first}`}.`
      )
      return first
    }
    running.then(
      () => resolve(status ?? replayed(0)),
      (error) => {
        const first = firstStatus(error)
        if (status !== undefined) resolve(status)
        else if (first !== undefined) resolve(replayed(first))
        else reject(error)
      }
    )
  })

const attempt = (input: Input, common: Common): Effect.Effect<number, Failure | CountersignError> =>
  Effect.gen(function* () {
    const { action, words: command, key, wait, correlationId } = input
    // Both before a configuration's code can change them.
    const env = { ...process.env }
    const cwd = yield* Effect.try({
      try: () => process.cwd(),
      catch: (error) => new Unavailable({ reason: "File", message: `The working folder is gone: ${errorText(error)}` })
    })
    // A signal also interrupts the program, which then exits with `process.exitCode` whatever it returns.
    const stop = new AbortController()
    const signals = yield* catchSignals((name) => {
      if (stop.signal.aborted) return
      say(`Stopped by ${name}. Nothing ran.`)
      stop.abort((process.exitCode = dieOf(name)))
    })
    const client = yield* connect(input, common, { principal, onUnreported: sayUnreported })
    const onHeld = (held: CountersignError): void => say(`Waiting. ${heldText(held, common.organizationId)}`)
    const options = { key, wait, correlationId, onHeld, signal: stop.signal, env, signals }
    return yield* Effect.tryPromise(() => gated(client, action, { command, cwd }, options)).pipe(
      Effect.catchAll(({ error }) => {
        if (stop.signal.aborted) return Effect.succeed(stop.signal.reason as number)
        return error instanceof CountersignError ? Effect.fail(error) : Effect.die(error)
      }),
      Effect.tap((status) => void (process.exitCode = status)),
      Effect.uninterruptible
    )
  }).pipe(Effect.scoped)

const refuse = (error: CountersignError, { json, organizationId }: Common): Effect.Effect<void> => {
  const { name: _, status: _status, ...fields } = error
  say(refusalText(error, organizationId))
  return json ? Effect.ignore(writeJson({ error: { ...fields, message: error.message } })) : Effect.void
}

export const run: Leaf = command({
  name: "run",
  summary: "Run a program once the rules or an approver allow it, and record how it ended.",
  parameters,
  details: `With --url, COUNTERSIGN_URL or COUNTERSIGN_TOKEN it asks a server, and needs the token.
Otherwise it opens the database, and the caller is --as, by default workflow:shell.
Exit status: the program's own, 125 refused, 126 or 127 it cannot be started, 2 wrong usage.`,
  run: (input, common) =>
    attempt(input, common).pipe(
      Effect.catchAll((failure) => {
        if (failure instanceof CountersignError) return refuse(failure, common)
        return failure._tag === "WrongUsage"
          ? Effect.fail(failure)
          : Effect.asVoid(report(failure, "countersign run", common.json))
      }),
      Effect.catchAllDefect((defect) => Effect.logFatal("Countersign failed.", Cause.die(defect))),
      Effect.map((status) => status ?? input.refusalStatus ?? 125)
    )
})
