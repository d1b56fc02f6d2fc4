// Each framework with its own mock model, behind one interface. A turn makes new tools, agents and checkpointers, and
// takes from the turn before it only a string, as another process would.
import { deserialize, serialize } from "node:v8"
import { ToolMessage } from "@langchain/core/messages"
import { Command, MemorySaver, MessagesAnnotation, StateGraph } from "@langchain/langgraph"
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt"
import * as agents from "@openai/agents"
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents/testing"
import * as ai7 from "ai"
import * as ai6 from "ai-6"
import { MockLanguageModelV3 } from "ai-6/test"
import { MockLanguageModelV4 } from "ai/test"
import * as aiSdk from "countersign/ai-sdk"
import * as langGraph from "countersign/langgraph"
import * as openAi from "countersign/openai-agents"
import * as langchain from "langchain"
import { z } from "zod"
import type { GateOptions } from "./Options.js"

agents.setTracingDisabled(true)
agents.setTraceProcessors([])
Object.assign(process.env, { LANGSMITH_TRACING: "false", LANGCHAIN_TRACING_V2: "false" })

export const schema = z.object({ paymentId: z.string(), cents: z.number() })

export interface Turn {
  readonly options: GateOptions
  readonly runId: string
  readonly body: (input: z.infer<typeof schema>, signal: AbortSignal) => unknown
  /** The calls of `refund` that the model makes in each step. After the last, it answers in words. */
  readonly steps: ReadonlyArray<ReadonlyArray<Readonly<{ id: string; input: object }>>>
  /** What a paused turn gave. */
  readonly saved?: string
  /** Whether the application approves in the framework's own way as it resumes, or which call. The AI SDK has to. */
  readonly approves?: boolean | string
  readonly signal?: AbortSignal
  /** More for the framework's `tool`. */
  readonly tool?: object
}

export interface Ended {
  /** Only if it is paused. */
  readonly saved?: string
  /** The results of tools that the model was last shown. */
  readonly told: ReadonlyArray<string>
}

const textOf = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value))

export const mockOf = (Mock, steps: Turn["steps"]) => {
  const left = [...steps]
  const next = () => {
    const calls = left.shift() ?? []
    return {
      content: calls.map(({ id, input }) => ({
        type: "tool-call",
        toolCallId: id,
        toolName: "refund",
        input: JSON.stringify(input)
      })),
      finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: []
    }
  }
  return new Mock({
    doGenerate: async () => next(),
    doStream: async () => {
      const { content, ...end } = next()
      return { stream: ReadableStream.from([...content, { type: "finish", ...end }]) }
    }
  })
}

export const aiVersions = [
  ["AI SDK 6", ai6, MockLanguageModelV3],
  ["AI SDK 7", ai7, MockLanguageModelV4]
] as const

const overAiSdk =
  (ai, Mock, streams: boolean) =>
  async ({ options, runId, body, steps, saved, signal, tool }: Turn): Promise<Ended> => {
    const execute = (input, { abortSignal }) => body(input, abortSignal)
    const tools = aiSdk.gateTools({ refund: ai.tool({ inputSchema: schema, execute, ...tool }) }, { ...options, runId })
    const messages = saved ? JSON.parse(saved) : [{ role: "user", content: "Refund" }]
    const model = mockOf(Mock, steps)
    let failure
    const settings = { model, tools, messages, stopWhen: ai.stepCountIs(9), abortSignal: signal }
    const result = streams
      ? ai.streamText({ ...settings, onError: ({ error }) => (failure = error) })
      : await ai.generateText(settings)
    try {
      await result.consumeStream?.({ onError: (error) => (failure = error) })
      if (failure) throw failure
    } finally {
      signal?.throwIfAborted()
    }
    const prompt = [...model.doGenerateCalls, ...model.doStreamCalls].at(-1).prompt
    const told = prompt.flatMap(({ role, content }) =>
      role === "tool" ? content.map(({ output }) => textOf(output.value ?? output)) : []
    )
    const content = (await result.content)
      .filter(({ type }) => type === "tool-approval-request")
      .map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true }))
    const added = (await result.responseMessages) ?? (await result.response).messages
    return content.length > 0
      ? { told, saved: JSON.stringify([...messages, ...added, { role: "tool", content }]) }
      : { told }
  }

const staysPaused =
  (turn: (turn: Turn) => Promise<Ended>) =>
  (given: Turn): Promise<Ended> =>
    turn(given).catch((error) =>
      error.code === "APPROVAL_REQUIRED" ? { saved: given.saved, told: [] } : Promise.reject(error)
    )

export const scripted = (steps: Turn["steps"]) =>
  new ScriptedModel([
    ...steps.map((calls) => calls.map(({ id, input }) => functionCall("refund", input, { callId: id }))),
    [assistantMessage("Done")]
  ])

export const overOpenAi = async (turn: Turn): Promise<Ended> => {
  const { options, runId, body, steps, saved, approves, signal, tool } = turn
  const execute = (input, _, details) => body(input, details.signal)
  const refund = agents.tool({ name: "refund", description: "", parameters: schema, execute, ...tool })
  const tools = openAi.gateTools([refund], { ...options, runId: (context) => context.runId })
  const model = scripted(steps)
  const agent = new agents.Agent({ name: "Support", model, tools })
  const state = saved && (await agents.RunState.fromString(agent, saved))
  for (const each of state ? state.getInterruptions() : [])
    if (approves === true || approves === each.rawItem.callId) state.approve(each)
  const result = await agents.run(agent, state || "Refund", { signal, ...(!state && { context: { runId } }) })
  const told = [model.lastCall?.request.input ?? []]
    .flat()
    .flatMap((item) => (item.type === "function_call_result" ? item.output.text : []))
  return result.interruptions.length > 0 ? { told, saved: result.state.toString() } : { told }
}

export const fakeModel = (steps: Turn["steps"], past = 0) => {
  const toolCalls = steps.map((calls) => calls.map(({ id, input }) => ({ id, name: "refund", args: input })))
  // Its messages are numbered, and one with the number of an earlier one would replace it.
  return new langchain.FakeToolCallingModel({ toolCalls: [...Array(past).fill([]), ...toolCalls, []], index: past })
}

export const withToolNode = ({ model, tools, checkpointer }) =>
  new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", new ToolNode(tools))
    .addEdge("__start__", "model")
    .addConditionalEdges("model", toolsCondition)
    .addEdge("tools", "model")
    .compile({ checkpointer })

const overLangGraph =
  (graphOf) =>
  async ({ options, runId, body, steps, saved, approves, signal, tool }: Turn): Promise<Ended> => {
    const refund = langchain.tool((input, config) => body(input, config.signal), { name: "refund", schema, ...tool })
    const { past, ...stored } = saved ? deserialize(Buffer.from(saved, "base64")) : { past: 0 }
    const checkpointer = Object.assign(new MemorySaver(), stored)
    const model = fakeModel(steps, past)
    const graph = graphOf({ model, tools: langGraph.gateTools([refund], options), checkpointer })
    const resume = approves ? new Command({ resume: true }) : null
    const { messages, __interrupt__ } = await graph.invoke(saved ? resume : { messages: ["Refund"] }, {
      configurable: { thread_id: runId },
      signal
    })
    const told = messages.filter(ToolMessage.isInstance).map(({ content }) => content)
    const { storage, writes } = checkpointer
    return __interrupt__
      ? { told, saved: serialize({ storage, writes, past: model.index }).toString("base64") }
      : { told }
  }

export const frameworks: Record<string, (turn: Turn) => Promise<Ended>> = {
  ...Object.fromEntries(
    aiVersions.flatMap(([name, ai, Mock]) => [
      [`${name}, generateText`, staysPaused(overAiSdk(ai, Mock, false))],
      [`${name}, streamText`, staysPaused(overAiSdk(ai, Mock, true))]
    ])
  ),
  "OpenAI Agents": overOpenAi,
  "LangGraph, createAgent": overLangGraph(langchain.createAgent),
  "LangGraph, ToolNode": overLangGraph(withToolNode)
}
