// What the three adapters are told, and which of the tools that leaves to gate.
import type { Client, RunOptions } from "@countersign/client"

/** A tool call that waits for a decision. */
export interface HeldCall {
  /** The request, as approvers, the console and `client.approval` know it. */
  readonly approvalId: string
  readonly action: string
  readonly tool: string
  readonly toolCallId: string
  readonly runId: string
}

export interface GateOptions extends Pick<RunOptions, "outcomeOf"> {
  /** From `createClient()`, or from `ledger.client(context)`. */
  readonly client: Client
  /** The action of each tool, by the tool's name. Any other tool's action is its name. */
  readonly actions?: Readonly<Record<string, string>> | undefined
  /** The names of the tools to pass through as they are, with no rule and no record. */
  readonly except?: ReadonlyArray<string> | undefined
  /** Awaited each time that a call is found held, so also when its run is resumed too early. */
  readonly onHeld?: ((held: HeldCall) => unknown) | undefined
}

export const misuse = (problem: string): TypeError => new TypeError(`gateTools: ${problem}.`)

export const ungateable = (tool: string, why: string): TypeError =>
  misuse(`${tool} cannot be gated, since ${why}. To let it run with no rule and no record, name it in except`)

export const checkOptions = (options: GateOptions, tools: ReadonlyArray<string>): void => {
  if (typeof options?.client?.run !== "function")
    throw misuse("client must be createClient() or ledger.client(context)")
  const { actions = {}, except = [] } = options
  for (const name of [...Object.keys(actions), ...except])
    if (!tools.includes(name)) throw misuse(`there is no tool named ${name}. The tools are ${tools.join(", ")}`)
  const both = except.find((name) => Object.hasOwn(actions, name))
  if (both !== undefined) throw misuse(`${both} is in both actions and except`)
}

export const checkRunId = (runId: unknown): string => {
  if (typeof runId === "string" && runId !== "") return runId
  throw misuse("runId must be a string that names this run, and is the same when the run is resumed")
}
