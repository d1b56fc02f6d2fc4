// `countersign/langgraph`.
import type { CallbackManagerForToolRun } from "@langchain/core/callbacks/manager"
import { AIMessage, ToolMessage } from "@langchain/core/messages"
import { StructuredTool, type ToolRunnableConfig } from "@langchain/core/tools"
import { interrupt, isGraphBubbleUp, ParentCommand } from "@langchain/langgraph"
import { copyWith } from "./Copy.js"
import { recordOf, resultOf } from "./LangGraphResult.js"
import { checkOptions, type GateOptions, misuse, ungateable } from "./Options.js"
import { runCall, type ToolCall } from "./ToolCall.js"

export type { HeldCall } from "./Options.js"

export type LangGraphGateOptions = GateOptions

/** A `ToolNode` adds the graph's state. */
type Config = ToolRunnableConfig & { readonly state?: unknown }

/** A tool's body, which gets its input parsed. */
type Body = (input: unknown, manager?: CallbackManagerForToolRun, config?: Config) => Promise<unknown>

/** The id of the message that makes a call. Unlike that of the node's task, it outlives an `updateState`. */
const messageIdOf = (state: unknown, toolCallId: string): string | undefined => {
  const messages: unknown = Array.isArray(state) ? state : Object(state).messages
  if (!Array.isArray(messages)) return undefined
  return messages.findLast((it) => AIMessage.isInstance(it) && it.tool_calls?.some(({ id }) => id === toolCallId))?.id
}

const callOf = (tool: string, input: unknown, { configurable = {}, toolCall, state, signal }: Config): ToolCall => {
  const runId = String(configurable.thread_id ?? "")
  if (runId === "") throw misuse(`${tool} has not run, since the graph was invoked with no configurable.thread_id`)
  if (!toolCall?.id) throw misuse(`${tool} has not run, since it was invoked with no tool call id`)
  const place = messageIdOf(state, toolCall.id) ?? configurable.checkpoint_ns ?? ""
  // A tool without a schema takes a bare string.
  return { runId, tool, toolCallId: toolCall.id, place, input: typeof input === "object" ? input : { input }, signal }
}

/** A generator's result is what it returns, and what it yields are events. */
const drain = async (given: unknown, manager?: CallbackManagerForToolRun): Promise<unknown> => {
  if (!(Symbol.asyncIterator in Object(given) && "next" in Object(given))) return given
  for (;;) {
    const { done, value } = await (given as AsyncGenerator).next()
    if (done) return value
    await manager?.handleToolEvent(value).catch((error: unknown) => manager.handleToolError(error))
  }
}

/** The calls that are under way, with the task that each belongs to. */
const running = new Map<Promise<unknown>, unknown>()

const callsOf = (task: unknown): Array<Promise<unknown>> =>
  [...running].filter(([, owner]) => owner === task).map(([call]) => call)

const gateTool = (tool: StructuredTool, options: GateOptions): StructuredTool => {
  const body = (tool as unknown as { _call: Body })._call.bind(tool)
  const hasArtifact = tool.responseFormat === "content_and_artifact"

  const _call: Body = async (input, manager, config = {}) => {
    const call = callOf(tool.name, input, config)
    const task: unknown = config.configurable?.checkpoint_ns
    let live: Readonly<{ result: unknown }> | undefined
    const answering = runCall(
      options,
      call,
      async ({ signal }) => {
        try {
          live = { result: await drain(await body(input, manager, { ...config, signal }), manager) }
        } catch (thrown) {
          // This is how a graph that the tool ran returns a command to its parent.
          if (!(thrown instanceof ParentCommand)) throw thrown
          live = { result: thrown }
        }
        return recordOf(live.result, hasArtifact)
      },
      (error) => isGraphBubbleUp(Object(error))
    )
    running.set(answering, task)
    const answer = await answering.finally(() => running.delete(answering))

    if (answer.state === "done") {
      const result = live ? live.result : await resultOf(answer.value)
      if (result instanceof ParentCommand) throw result
      return result
    }
    if (answer.state === "held") {
      // An interrupt ends the node at once, and the run would return while the calls beside this one had no outcome.
      await Promise.allSettled(callsOf(task))
      // It returns once for each time that the node was resumed, and then throws. No resume value is a decision.
      for (;;) interrupt(answer.held)
    }
    // To a thrown error, a `ToolNode` would add "Please fix your mistakes".
    const { name } = tool
    const message = new ToolMessage({ status: "error", name, content: answer.words, tool_call_id: call.toolCallId })
    return hasArtifact ? [message, undefined] : message
  }

  return copyWith(tool, { _call })
}

/**
 * The same tools, each of which runs only under a claim, and once for a call. The run's id is its `thread_id`. A held
 * call interrupts the graph with a `HeldCall`. However the graph is resumed, the tool asks the ledger.
 */
export const gateTools = <Tools extends ReadonlyArray<object>>(
  tools: readonly [...Tools],
  options: LangGraphGateOptions
): [...Tools] => {
  const nameOf = (tool: object): string => String(Object(tool).name ?? Object(tool).type)
  checkOptions(options, tools.map(nameOf))
  return tools.map((tool) => {
    const name = nameOf(tool)
    if (options.except?.includes(name)) return tool
    if (!(tool instanceof StructuredTool)) throw ungateable(name, "it was made with neither tool() nor StructuredTool")
    if (tool.invoke !== StructuredTool.prototype.invoke) throw ungateable(name, "it has an invoke of its own")
    if (tool.metadata?.headlessTool) throw ungateable(name, "your client runs it")
    return gateTool(tool, options)
  }) as [...Tools]
}
