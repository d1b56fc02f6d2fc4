// A model's call of a tool, as a command.
import { type CallOptions, type Claim, CountersignError, hasCode } from "@countersign/client"
import type { GateOptions, HeldCall } from "./Options.js"
import { unknownOutcome, wordsFor } from "./Wording.js"

export interface ToolCall {
  readonly runId: string
  readonly tool: string
  readonly toolCallId: string
  /** Tells apart the calls of a run that a provider gave one id. It must be the same when the call is resumed. */
  readonly place: string | number
  readonly input: unknown
  readonly signal?: AbortSignal | undefined
}

/** A call with no result has `words`, which are for the model. */
export type Answer<Value> =
  | Readonly<{ state: "done"; value: Value }>
  | Readonly<{ state: "held"; held: HeldCall; words: string; cause: unknown }>
  | Readonly<{ state: "stopped"; words: string; cause: unknown }>

const actionOf = ({ actions = {} }: GateOptions, { tool }: ToolCall): string =>
  Object.hasOwn(actions, tool) ? (actions[tool] as string) : tool

/** A digest fits the limit on a key, however long the provider's ids are. */
const keyOf = async ({ runId, tool, toolCallId, place }: ToolCall): Promise<string> => {
  const named = new TextEncoder().encode(JSON.stringify([runId, tool, toolCallId, place]))
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", named))
  return `tool-call:${Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("")}`
}

const controlsOf = async (call: ToolCall): Promise<CallOptions> => ({
  key: await keyOf(call),
  correlationId: call.runId,
  signal: call.signal
})

const announce = async (options: GateOptions, call: ToolCall, approvalId: string): Promise<HeldCall> => {
  const { tool, toolCallId, runId } = call
  const held = { approvalId, action: actionOf(options, call), tool, toolCallId, runId }
  await options.onHeld?.(held)
  return held
}

/** Opens or finds the request of a call that is held. Any other answer is left for `runCall` to get and to word. */
export const askAbout = async (options: GateOptions, call: ToolCall): Promise<HeldCall | undefined> => {
  const outlook = await options.client
    .ask(actionOf(options, call), call.input, await controlsOf(call))
    .catch((error: unknown) => (error instanceof CountersignError ? undefined : Promise.reject(error)))
  return outlook?.would === "hold" ? announce(options, call, outlook.approvalId as string) : undefined
}

/**
 * Runs `body` under a claim. It rejects after an abort, and with an error of the body's that is known to be final or
 * harmless or for which `isThrownOn` is true. A framework would answer any other by telling the model to try again.
 */
export const runCall = async <Value>(
  options: GateOptions,
  call: ToolCall,
  body: (claim: Claim) => Promise<Value>,
  isThrownOn: (error: unknown) => boolean = () => false
): Promise<Answer<Value>> => {
  // The body may be a client of Countersign too, so an error's class does not say whose it is.
  let [started, settled] = [false, false]
  const start = (claim: Claim): Promise<Value> => ((started = true), body(claim))
  const outcomeOf: GateOptions["outcomeOf"] = (error) => {
    const outcome = options.outcomeOf?.(error)
    settled = outcome === "failed" || outcome === "no_effect"
    return outcome
  }
  try {
    const controls = { outcomeOf, ...(await controlsOf(call)) }
    return { state: "done", value: await options.client.run(actionOf(options, call), call.input, start, controls) }
  } catch (cause) {
    if (call.signal?.aborted) throw cause
    if (started) {
      if (settled || isThrownOn(cause)) throw cause
      return { state: "stopped", words: unknownOutcome(call.tool, Object(cause).message), cause }
    }
    if (!(cause instanceof CountersignError)) throw cause
    const words = wordsFor(call.tool, cause)
    if (!hasCode(cause, "APPROVAL_REQUIRED")) return { state: "stopped", words, cause }
    return { state: "held", held: await announce(options, call, cause.approvalId as string), words, cause }
  }
}
