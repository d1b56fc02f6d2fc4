// A model that follows a script, in the three APIs that the clients speak.
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"

export interface ToolCall {
  readonly name: string
  /** Text is for a tool that takes no JSON, as Codex's `apply_patch` does. */
  readonly input: object | string
  readonly namespace?: string
}

/** Yields each call, and is resumed with all that the client told the model after it, as JSON text. */
export type Script = AsyncGenerator<ToolCall, void, string>

type Json = ReturnType<typeof JSON.parse>

interface Api {
  readonly path: RegExp
  /** The conversation, and whether an item of it is the model's own. */
  readonly items: (request: Json) => Array<Json>
  readonly isOwn: (item: Json) => boolean
  readonly events: (id: string, call: ToolCall | undefined) => Array<Json>
}

const anthropic: Api = {
  path: /^\/v1\/messages(\?|$)/,
  items: ({ messages }) => messages,
  isOwn: ({ role }) => role === "assistant",
  events: (id, call) => [
    {
      type: "message_start",
      message: { id, type: "message", role: "assistant", model: "mock", content: [], usage: { input_tokens: 1 } }
    },
    {
      type: "content_block_start",
      index: 0,
      content_block: call ? { type: "tool_use", id, name: call.name, input: {} } : { type: "text", text: "" }
    },
    {
      type: "content_block_delta",
      index: 0,
      delta: call
        ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
        : { type: "text_delta", text: "Done." }
    },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: { output_tokens: 1 } },
    { type: "message_stop" }
  ]
}

const responseItem = (id: string, call: ToolCall | undefined): Json => {
  if (!call) return { type: "message", id, role: "assistant", content: [{ type: "output_text", text: "Done." }] }
  const { input, ...names } = call
  return typeof input === "string"
    ? { type: "custom_tool_call", call_id: id, ...names, input }
    : { type: "function_call", call_id: id, ...names, arguments: JSON.stringify(input) }
}

const openAi: Api = {
  path: /^\/v1\/responses/,
  items: ({ input }) => input,
  isOwn: ({ type }) => type === "function_call" || type === "custom_tool_call",
  events: (id, call) => [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item: responseItem(id, call) },
    { type: "response.completed", response: { id } }
  ]
}

const google: Api = {
  path: /:streamGenerateContent/,
  items: ({ contents }) => contents,
  isOwn: ({ role }) => role === "model",
  events: (_, call) => {
    const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: "Done." }
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }]
  }
}

export interface Model {
  readonly url: string
  /** Each request that offered tools. */
  readonly requests: Array<Json>
  /** Closes the server. Says whether the script ran to its end, and throws what the script threw. */
  readonly close: () => boolean
}

export const startModel = async (script: Script): Promise<Model> => {
  const requests: Array<Json> = []
  const errors: Array<unknown> = []
  let ended = false
  const next = async (heard: string): Promise<ToolCall | undefined> => {
    try {
      const step = await script.next(heard)
      if (!step.done) return step.value
      ended = true
    } catch (error) {
      errors.push(error)
    }
  }

  const server = createServer(async (request, response) => {
    const api = [anthropic, openAi, google].find(({ path }) => path.test(request.url!))
    if (!api || request.method !== "POST") return void response.writeHead(404).end()
    const body = (await json(request)) as Json
    const items = api.items(body)
    // A request with no tools is one of the client's own, such as for a title.
    const isTurn = body.tools?.length > 0
    if (isTurn) requests.push(body)
    const call = isTurn ? await next(JSON.stringify(items.slice(items.findLastIndex(api.isOwn) + 1))) : undefined
    response.writeHead(200, { "content-type": "text/event-stream" })
    for (const event of api.events(`call_${requests.length}`, call))
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`)
    response.end()
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    close: () => {
      server.close().closeAllConnections()
      if (errors.length > 0) throw errors[0]
      return ended
    }
  }
}
