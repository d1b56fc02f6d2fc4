// `countersign/ai-sdk`, for versions 6 and 7. It takes only types from the SDK.
import { CountersignError } from "@countersign/client"
import type { ModelMessage, ToolSet } from "ai"
import { copyWith } from "./Copy.js"
import { checkOptions, checkRunId, type GateOptions, ungateable } from "./Options.js"
import { askAbout, runCall, type ToolCall } from "./ToolCall.js"

export type { HeldCall } from "./Options.js"

export interface AiSdkGateOptions extends GateOptions {
  /** Names the run or the chat, and must be the same when that is resumed. The SDK has no such id of its own. */
  readonly runId: string
}

interface Step {
  readonly toolCallId: string
  readonly messages: ReadonlyArray<ModelMessage>
  readonly abortSignal?: AbortSignal
}

interface Tool {
  readonly execute?: (input: unknown, step: Step) => unknown
  readonly needsApproval?: boolean | ((input: unknown, step: Step) => boolean | PromiseLike<boolean>)
}

type Part = Exclude<ModelMessage["content"], string>[number]

const partsOf = (messages: Step["messages"]): Array<Part> =>
  messages.flatMap<Part>(({ content }) => (typeof content === "string" ? [] : content))

const countResults = (parts: Array<Part>, toolCallId: string): number =>
  parts.filter((part) => part.type === "tool-result" && part.toolCallId === toolCallId).length

/** Whether the last message answers the SDK's own request for this call, which has no result yet. */
const isResumed = ({ messages, toolCallId }: Step): boolean => {
  const last = partsOf(messages.slice(-1))
  const request = partsOf(messages).findLast(
    (part): part is Extract<Part, { type: "tool-approval-request" }> =>
      part.type === "tool-approval-request" && part.toolCallId === toolCallId
  )
  const isAnswered = last.some(
    (part) => part.type === "tool-approval-response" && part.approvalId === request?.approvalId
  )
  return isAnswered && countResults(last, toolCallId) === 0
}

const isStream = (value: unknown): value is AsyncIterable<unknown> => Symbol.asyncIterator in Object(value)

const isGeneratorFunction = (code: unknown): boolean => Object(code)[Symbol.toStringTag] === "AsyncGeneratorFunction"

/** A stream's result is its last value. */
const resultOf = async (given: unknown, onValue?: (value: unknown) => void): Promise<unknown> => {
  if (!isStream(given)) return given
  let last: unknown
  for await (last of given) onValue?.(last)
  return last
}

const gateTool = (name: string, tool: Tool, options: AiSdkGateOptions): Tool => {
  const { execute: body, needsApproval: own } = tool
  if (typeof body !== "function") throw ungateable(name, "it has no execute: the provider or your client runs it")

  const callOf = (input: unknown, { toolCallId, messages, abortSignal }: Step): ToolCall => ({
    runId: options.runId,
    tool: name,
    toolCallId,
    // The messages hold the call itself only when it is resumed, and its result in neither case.
    place: countResults(partsOf(messages), toolCallId),
    input,
    signal: abortSignal
  })

  const needsApproval = async (input: unknown, step: Step): Promise<boolean> => {
    const held = await askAbout(options, callOf(input, step))
    if (!isResumed(step))
      return held !== undefined || Boolean(typeof own === "function" ? await own.call(tool, input, step) : own)
    // Version 6 would take false for a denial, even of a call that has run.
    if (held === undefined) return true
    // The SDK cannot pause a call twice. This ends the run before any tool starts, so its messages can be sent again.
    const { approvalId } = held
    const message = `${name} still waits for request ${approvalId}. Resume with the same messages once that is decided.`
    throw new CountersignError("APPROVAL_REQUIRED", message, { approvalId })
  }

  const run = async (input: unknown, step: Step, onValue?: (value: unknown) => void): Promise<unknown> => {
    const answer = await runCall(options, callOf(input, step), ({ signal }) =>
      resultOf(body.call(tool, input, { ...step, abortSignal: signal }), onValue)
    )
    if (answer.state === "done") return answer.value
    throw new Error(answer.words, { cause: answer.cause })
  }

  /** The body is read to its end whether or not anyone listens, so that its outcome is recorded. */
  async function* stream(input: unknown, step: Step): AsyncGenerator<unknown> {
    let [running, isEmpty] = [Promise.resolve<unknown>(undefined), true]
    const values = new ReadableStream({
      start: (queue) => {
        running = run(input, step, (value) => queue.enqueue(value))
        const close = (): void => queue.close()
        running.then(close, close)
      }
    })
    for await (const value of values.values({ preventCancel: true })) {
      isEmpty = false
      yield value
    }
    const result = await running
    if (isEmpty) yield result
  }

  const execute: Tool["execute"] = isGeneratorFunction(body) ? stream : (input, step) => run(input, step)
  return copyWith(tool, { needsApproval, execute })
}

/**
 * The same tools, each of which runs only under a claim, and once for a call. A held call ends the run with a
 * `tool-approval-request`. Answer that with `approved: true` whatever was decided: the tool asks the ledger.
 */
export const gateTools = <Tools extends ToolSet>(tools: Tools, options: AiSdkGateOptions): Tools => {
  checkOptions(options, Object.keys(tools))
  checkRunId(options.runId)
  const gated = Object.entries(tools).map(([name, tool]) => [
    name,
    options.except?.includes(name) ? tool : gateTool(name, tool as Tool, options)
  ])
  return Object.fromEntries(gated)
}
