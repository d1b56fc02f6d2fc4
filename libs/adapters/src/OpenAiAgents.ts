// `countersign/openai-agents`.
import { type FunctionTool, type RunContext, type Tool, ToolTimeoutError } from "@openai/agents"
import { copyWith } from "./Copy.js"
import { HandledFailure, invokeStrictly } from "./OpenAiInvocation.js"
import { checkOptions, checkRunId, type GateOptions, misuse, ungateable } from "./Options.js"
import { askAbout, runCall, type ToolCall } from "./ToolCall.js"
import { unknownOutcome } from "./Wording.js"

export type { HeldCall } from "./Options.js"

export interface OpenAiAgentsGateOptions<Context = unknown> extends GateOptions {
  /**
   * Names one run, and must be the same when that is resumed. A function reads it from the run's context, which a
   * `RunState` keeps, so that one agent can serve every run.
   */
  readonly runId: string | ((context: Context) => string)
}

const gateTool = <Context>(tool: FunctionTool, given: OpenAiAgentsGateOptions<Context>): FunctionTool => {
  const { name } = tool
  const { runId } = given
  const options: GateOptions = {
    ...given,
    outcomeOf: (error) => (error instanceof HandledFailure && !error.started ? "no_effect" : given.outcomeOf?.(error))
  }

  const callOf = ({ context }: RunContext, input: unknown, toolCallId?: string, signal?: AbortSignal): ToolCall => {
    if (!toolCallId) throw misuse(`${name} was called with no call id. Let the SDK's runner call it`)
    return {
      runId: checkRunId(typeof runId === "function" ? runId(context as Context) : runId),
      tool: name,
      toolCallId,
      // The SDK lets an agent use an id only once, but the agent that it hands off to may use the same one.
      place: JSON.stringify(input),
      input,
      signal
    }
  }

  const needsApproval: FunctionTool["needsApproval"] = async (runContext, input, toolCallId) =>
    (await askAbout(options, callOf(runContext, input, toolCallId))) !== undefined ||
    tool.needsApproval(runContext, input, toolCallId)

  const isTimeoutToTell = (error: unknown): boolean =>
    error instanceof ToolTimeoutError && tool.timeoutBehavior !== "raise_exception"

  // A refusal is returned, since a throw would end the run and abort the calls that run beside this one.
  const invoke: FunctionTool["invoke"] = async (runContext, input, details = {}) => {
    const call = callOf(runContext, JSON.parse(input), details.toolCall?.callId, details.signal)
    try {
      const answer = await runCall(
        options,
        call,
        ({ signal }) => invokeStrictly(tool, runContext, input, details, signal),
        (error) => !(error instanceof HandledFailure || isTimeoutToTell(error))
      )
      if (answer.state === "done") return answer.value
      // The SDK's own text for an error says "Please try again".
      return answer.cause instanceof HandledFailure ? unknownOutcome(name) : answer.words
    } catch (error) {
      if (error instanceof HandledFailure) return error.output
      if (isTimeoutToTell(error)) return (error as Error).message
      throw error
    }
  }

  // The time limit stays on the tool within, so that it counts neither the claim nor the report.
  return copyWith(tool, { needsApproval, invoke, timeoutMs: undefined })
}

/**
 * The same tools, each of which runs only under a claim, and once for a call. A held call is among the run's
 * `interruptions`. Once its request is decided, `approve` it whatever the decision was: the tool asks the ledger.
 */
export const gateTools = <Tools extends ReadonlyArray<Tool<never>>, Context = unknown>(
  tools: readonly [...Tools],
  options: OpenAiAgentsGateOptions<Context>
): [...Tools] => {
  checkOptions(
    options,
    tools.map(({ name }) => name)
  )
  if (typeof options.runId !== "function") checkRunId(options.runId)
  return tools.map((tool) => {
    if (options.except?.includes(tool.name)) return tool
    if (tool.type !== "function") throw ungateable(tool.name, "it is not a function tool")
    // Only `agent.asTool()` has `on`. The SDK resumes its run by the identity of the tool, which a copy loses.
    if ("on" in tool) throw ungateable(tool.name, "it is an agent, whose own tools are the ones to gate")
    return gateTool(tool as FunctionTool, options)
  }) as [...Tools]
}
