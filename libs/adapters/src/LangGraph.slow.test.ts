import { describeOnServer } from "@countersign/testing"
import { ToolMessage } from "@langchain/core/messages"
import { RunnableLambda } from "@langchain/core/runnables"
import { Command, interrupt, isGraphInterrupt, MemorySaver, ParentCommand, Send } from "@langchain/langgraph"
import { gateTools } from "countersign/langgraph"
import { tool } from "langchain"
import { expect, it, vi } from "vitest"
import { fakeModel, schema, withToolNode } from "./frameworks.fixture.js"
import { gate, large, small } from "./ledgers.fixture.js"

const thread = { configurable: { thread_id: "t1" } }
const toolCall = { type: "tool_call", id: "call_0", name: "refund", args: small }
const message = () => new ToolMessage({ content: "Sent", tool_call_id: "call_0", artifact: [1] })
const refundWith = (body, more = {}) => tool(body, { name: "refund", schema, ...more })

const graphOf = (body, options, ...inputs) =>
  withToolNode({
    model: fakeModel([inputs.map((input, at) => ({ id: `call_${at}`, input }))]),
    tools: gateTools([refundWith(body)], options),
    checkpointer: new MemorySaver()
  })

describeOnServer("countersign/langgraph", () => {
  it("names the request in its interrupt, and runs no call again after the state is updated", async () => {
    const { options, held, decide } = await gate()
    const body = vi.fn(() => "Sent")
    const graph = graphOf(body, options, small, large)
    const { __interrupt__ } = await graph.invoke({ messages: ["Refund"] }, thread)
    expect(__interrupt__.map(({ value }) => value)).toEqual(held)
    await decide("approve", held[0].approvalId)
    await graph.updateState(thread, { messages: [] }, "model")
    expect((await graph.invoke(null, thread)).messages.filter(ToolMessage.isInstance)).toHaveLength(2)
    expect(body.mock.calls.map(([input]) => input)).toEqual([small, large])
  })

  it.each([
    ["a message", message],
    [
      "a command",
      () => new Command({ graph: Command.PARENT, update: { messages: [message()] }, goto: new Send("a", 1) })
    ],
    ["an artifact", () => ["Sent", new Map([[1, 2]])], { responseFormat: "content_and_artifact" }],
    ["data that looks like a class", () => ({ lc: 2, type: "constructor", id: ["Set"], args: [[1]] })],
    ["nothing", () => undefined]
  ])("replays %s as it was", async (_, result, more = {}) => {
    const body = vi.fn(result)
    const [gated] = gateTools([refundWith(body, more)], (await gate()).options)
    const [first, again] = [await gated.invoke(toolCall, thread), await gated.invoke(toolCall, thread)]
    const plain = await refundWith(result, more).invoke(toolCall)
    const shape = (value) => [value.constructor, value.content, value.artifact, value.graph, value.goto]
    expect([shape(first), shape(again)]).toEqual([shape(plain), shape(plain)])
    expect(again.update?.messages.map(shape)).toEqual(plain.update?.messages.map(shape))
    expect(body).toHaveBeenCalledOnce()
  })

  it("takes a command thrown to the parent graph for a success, and throws it again", async () => {
    const { options, states } = await gate()
    const body = vi.fn(() => Promise.reject(new ParentCommand(new Command({ graph: Command.PARENT, goto: "next" }))))
    const [gated] = gateTools([refundWith(body)], options)
    const thrown = { name: "ParentCommand", command: { graph: Command.PARENT, goto: ["next"] } }
    await expect(gated.invoke(toolCall, thread)).rejects.toMatchObject(thrown)
    await expect(gated.invoke(toolCall, thread)).rejects.toMatchObject(thrown)
    expect([await states(), body.mock.calls.length]).toEqual([["succeeded"], 1])
  })

  it.each([
    [undefined, /is not known/],
    [(error) => (isGraphInterrupt(error) ? "no_effect" : undefined), /^Sent to Ada$/]
  ])("lets a tool interrupt, and runs it again only if that left no effect (%#)", async (outcomeOf, told) => {
    const graph = graphOf(() => `Sent to ${interrupt("To whom?")}`, { ...(await gate()).options, outcomeOf }, small)
    expect((await graph.invoke({ messages: ["Refund"] }, thread)).__interrupt__).toMatchObject([{ value: "To whom?" }])
    const { messages } = await graph.invoke(new Command({ resume: "Ada" }), thread)
    expect(messages.find(ToolMessage.isInstance).content).toMatch(told)
  })

  it("runs a generator within its claim, and passes on its events", async () => {
    const { options, states } = await gate()
    async function* body() {
      yield await states()
      return "Sent"
    }
    const handleToolEvent = vi.fn()
    const [gated] = gateTools([refundWith(body)], options)
    const callbacks = [{ handleToolEvent, awaitHandlers: true }]
    expect((await gated.invoke(toolCall, { ...thread, callbacks })).content).toBe("Sent")
    expect([handleToolEvent.mock.calls[0][0], await states()]).toEqual([["claimed"], ["succeeded"]])
  })

  it("refuses what it cannot gate, and a call that it cannot name", async () => {
    const { options } = await gate()
    const body = vi.fn()
    const headless = tool({ name: "locate", description: "", schema })
    const runnable = RunnableLambda.from(body).asTool({ name: "chain", schema })
    const overriding = Object.assign(refundWith(body), { invoke: body })
    for (const each of [headless, runnable, overriding, { type: "web_search" }])
      expect(() => gateTools([each], options)).toThrow("cannot be gated")
    const [gated] = gateTools([refundWith(body)], options)
    await expect(gated.invoke(toolCall)).rejects.toThrow("no configurable.thread_id")
    await expect(gated.invoke(small, thread)).rejects.toThrow("no tool call id")
    expect(body).not.toHaveBeenCalled()
  })
})
