// How a function tool of the OpenAI Agents SDK really ended. Its `invoke` turns an error into a result, through an
// `errorFunction` that cannot be reached from outside, and a failure would then be recorded as a success.
import {
  type FunctionTool,
  getCurrentSpan,
  getCurrentTrace,
  invokeFunctionTool,
  NoopSpan,
  NoopTrace,
  type RunContext,
  type Span,
  type SpanData,
  type TracingProcessor,
  withTraceContext
} from "@openai/agents"
import { copyWith } from "./Copy.js"

export type Details = NonNullable<Parameters<FunctionTool["invoke"]>[2]>

/** A tool has failed, and the SDK has put `output` in the place of its error. */
export class HandledFailure extends Error {
  constructor(
    readonly output: unknown,
    /** False where the SDK turned the input down, and never called `execute`. */
    readonly started: boolean
  ) {
    super(typeof output === "string" ? output : JSON.stringify(output))
  }
}

/** Before it calls an `errorFunction`, the SDK puts the error on the current span, even with tracing off. */
const watched = (tool: string, onError: () => void): Span<SpanData> => {
  const span = getCurrentSpan() ?? new NoopSpan({ type: "custom", name: tool, data: {} }, {} as TracingProcessor)
  const setError: Span<SpanData>["setError"] = (error) => {
    // With tracing off, the tools of an agent that this tool runs have no spans of their own.
    if ((error.data?.tool_name ?? tool) === tool) onError()
    span.setError(error)
  }
  return new Proxy(span, {
    get: (_, key) => {
      const member: unknown = key === "setError" ? setError : Reflect.get(span, key)
      return typeof member === "function" ? member.bind(span) : member
    }
  })
}

/** The runner passes a callback under this symbol, which a tool calls between parsing its input and `execute`. */
const parsedInputCallback = "openai.agents.functionToolParsedInputCallback"

/** It rejects whenever the tool failed or timed out: with a `HandledFailure` if the SDK had a result for that. */
export const invokeStrictly = async (
  tool: FunctionTool,
  runContext: RunContext,
  input: string,
  details: Details,
  signal: AbortSignal
): Promise<unknown> => {
  const parsed = Object.getOwnPropertySymbols(details).find(({ description }) => description === parsedInputCallback)
  let [failed, started] = [false, parsed === undefined]
  const onParsed = parsed && {
    [parsed]: (value: unknown): void => ((started = true), Reflect.get(details, parsed)(value))
  }
  const tracing = { trace: getCurrentTrace() ?? new NoopTrace(), span: watched(tool.name, () => (failed = true)) }
  const output = await withTraceContext(tracing, () =>
    invokeFunctionTool({
      tool: copyWith(tool, { timeoutBehavior: "raise_exception" }),
      runContext,
      input,
      details: copyWith(details, { signal, ...onParsed })
    })
  )
  if (failed) throw new HandledFailure(output, started)
  return output
}
